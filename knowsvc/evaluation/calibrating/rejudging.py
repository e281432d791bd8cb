"""Judge rows again from their signals and states, as a server with some calibration would have."""

from collections.abc import Mapping, Sequence
from functools import cache

from knowsvc.calibration import prior
from knowsvc.calibration.heads import Calibration, Head
from knowsvc.calibration.policy import Policy, Weighed
from knowsvc.evaluation.rows import ClaimRow, Row
from knowsvc.protocol import SAMPLES, Abstention, Language
from knowsvc.signals import SOURCES, stated
from knowsvc.signals.base import Offer, Signals
from knowsvc.signals.probes import Probe
from knowsvc.signals.states import PROBED
from knowsvc.tasks import BY_KEY, Task


class Rejudge:
    """Judges rows by one calibration, under some options of `abstention`."""

    def __init__(self, calibration: Calibration | None, **options: object) -> None:
        self._calibration, self._options = calibration, options
        self._policy_for = cache(self._policy_for_uncached)

    def row(self, row: Row) -> Row:
        """A row that lacks the signals for any head keeps the verdict that it has."""
        policy, signals = self._policy(row), row.signals
        if row.reason:
            return row
        if policy.options.decide == "early":
            verdict = policy.judge(signals, traits=row.traits)
        elif weighed := self.weighed(row):
            verdict = policy.verdict(weighed.weighing, weighed.confidence, {}, None, row.traits)
            row = row.with_confidences(weighed.claims)
        else:
            return row
        return (
            row
            if verdict.reason
            else row.model_copy(update=verdict.model_dump(include={"confidence", "knows", "calibrated"}))
        )

    def weighed(self, row: Row, head: Head | None = None) -> Weighed | None:
        """With a `head`, as for a request that has just its sources. None where the row lacks one of them."""
        claims = [(BY_KEY[claim.task], claim.signals) for claim in row.judged_claims]
        if head:
            claims = [(task, _only(signals, head.sources, is_own=task is row.main_task)) for task, signals in claims]
        try:
            weighed = self._policy(row, is_open=head is not None).weigh(claims)
        except KeyError:
            return None
        serving = weighed.weighing.head
        return None if head and (serving is None or serving.sources != head.sources) else weighed

    def _policy(self, row: Row, *, is_open: bool = False) -> Policy:
        calibration = self._calibration
        prompt = calibration and calibration.meta_prompts.get(row.language)
        has_meta = prompt is None or row.meta_prompt in (None, prompt)
        reader = row.reader or (calibration and calibration.reader) or prior.READER
        return self._policy_for(row.main_task, row.language, has_meta, stated.SIGNAL in row.signals, reader, is_open)

    def _policy_for_uncached(
        self, task: Task, language: Language, has_meta: bool, states_confidence: bool, reader: str, is_open: bool
    ) -> Policy:
        options: dict[str, object] = {"language": language, "meta": has_meta}
        if is_open:
            options |= {"samples": SAMPLES, "check": True}
        offer = Offer(
            Abstention.parse(options | self._options, "flag"),
            task.name,
            has_states=True,
            states_confidence=states_confidence,
            has_labels=task.is_structured,
            has_passages=True,
            reader=reader,
        )
        return Policy(offer, "", self._calibration, 0.5)


def rejudge(rows: Sequence[Row], calibration: Calibration | None, **options: object) -> list[Row]:
    """Rows hold none of the word rules' signals, so under those they keep the verdicts that they were served."""
    if calibration and calibration.needs_word_rules:
        return list(rows)
    again = Rejudge(calibration, **options)
    return [again.row(probed(row, calibration)) for row in rows]


def confidence_by(head: Head, row: Row, again: Rejudge) -> float | None:
    """The confidence that this head of the calibration gives the row. None where the row lacks its signals."""
    if head.decides_early:
        return head.confidence(row.signals) if head.terms.keys() <= row.signals.keys() else None
    weighed = again.weighed(row, head)
    return weighed.confidence if weighed else None


def probed(row: Row, calibration: Calibration | None) -> Row:
    """The row with the signals of this calibration's probes, in place of any other's."""
    probes = calibration.probes if calibration else {}
    claims = [
        claim.model_copy(update={"signals": _with_probes(claim, probes)}) if claim.states else claim
        for claim in row.claims
    ]
    return row.model_copy(update={"claims": claims})


def _with_probes(claim: ClaimRow, probes: Mapping[str, Probe]) -> Signals:
    signals = dict(claim.signals)
    for source in PROBED:
        signals.pop(source.signal, None)
        probe = probes.get(source.probe_name(claim.task))
        if probe and claim.states and (value := claim.states.value_of(probe)) is not None:
            signals[source.signal] = value
    return signals


def _only(signals: Signals, names: Sequence[str], *, is_own: bool) -> Signals:
    """A claim of another task keeps the sources that read only texts, which the head's own task may never have."""
    kept = [source for source in SOURCES if source.name in names or (source.needs_no_model and not is_own)]
    return {name: signals[name] for source in kept for name in source.directions if name in signals}
