"""The one door to the word rules, by which a calibration of format 1 or 2 serves. They load only for such a one."""

from collections.abc import Sequence
from typing import Protocol

from knowsvc.calibration.heads import Calibration
from knowsvc.calibration.policy import Policy, Rules
from knowsvc.claims.parts import Part
from knowsvc.protocol import Knowledge, TaskName
from knowsvc.signals.base import Evidence, Offer
from knowsvc.signals.probes import Probes
from knowsvc.tasks import Layout, Prompt


class WordRules(Protocol):
    RULES: Rules

    def laid_out(self, prompt: Prompt, named: TaskName | None) -> tuple[Prompt, Layout]: ...

    def plain(self, text: str) -> str: ...

    def judge(self, given: Evidence, policy: Policy) -> Knowledge: ...

    def explained(self, given: Evidence, policy: Policy, whole: Knowledge) -> Knowledge: ...

    def parts(self, given: Evidence, policy: Policy) -> Sequence[Part]: ...


def load() -> WordRules:
    from knowsvc.word_rules import verdicts

    return verdicts


def policy_for(
    offer: Offer, release: str, calibration: Calibration | None, threshold: float, probes: Probes | None = None
) -> Policy:
    """The policy under this calibration, whatever its format."""
    if calibration and calibration.needs_word_rules:
        return Policy(offer, release, calibration, threshold, probes, load().RULES)
    return Policy(offer, release, calibration, threshold, probes)
