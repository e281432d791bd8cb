"""Whether the flag can be trusted, in one sentence, and the next step that helps. It claims only what audits show."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from knowsvc.common.profiles import is_demo, without_demo
from knowsvc.protocol import DEFAULT_PROFILE, Json
from knowsvc.review import live
from knowsvc.review.samples import Sample
from knowsvc.stats.bootstrap import Estimate
from knowsvc.stats.weighted import effective
from knowsvc.stats.writing import count, percent

# The flag earns a plain yes where at most this share of known answers can be wrong.
_TOLERATED_ERROR = 0.2
# Below this AUROC, no threshold sets right answers usefully apart.
_USELESS_AUROC = 0.6
# How far the error among known answers may be above what their confidence promises: unremarked, and at most.
_NOTABLE_GAP, _GRAVE_GAP = 0.02, 0.15
_RARELY_KNOWN = 0.1
_FEWEST_TO_REFIT = 120
# The audit rates that it advises: to notice a change, and to get an answer soon.
_STEADY_AUDIT_RATE, _BRISK_AUDIT_RATE = 0.02, 0.2


class Trust(NamedTuple):
    """In `next_step`, text in backticks is code."""

    answer: Literal["yes", "probably", "partly", "no", "unknown"]
    sentence: str
    next_step: str


@dataclass(frozen=True)
class Advisor:
    """What reads one profile's samples for its operator."""

    profile: str
    audit_rate: float

    def entry(self, sample: Sample, older_labels: int = 0) -> Json:
        """A sample's figures, with what they mean."""
        found = live.figures(sample) | {"audits_needed": audits_needed(sample), "older_labels": older_labels}
        return found | {"trust": (self._judged(found) or self._too_early(found))._asdict()}

    def report(self, samples: Mapping[str, Sample], older_labels: Mapping[str, int], active: str) -> list[Json]:
        """An entry for each release, and in it one for each task. The active release has one even with no label."""
        entries = []
        for release in sorted({active, *samples, *older_labels}):
            sample = samples.get(release, Sample())
            whole = self.entry(sample, older_labels.get(release, 0))
            tasks = {task: whole if len(sample.tasks) == 1 else self.entry(part) for task, part in sample.tasks.items()}
            entries.append({"release": release, **whole, "tasks": tasks})
        return entries

    def _judged(self, found: Json) -> Trust | None:
        ready, weighted = found["ready"], found["weighted"]
        if "risk" in ready and found["risk"]["excess"]["low"] > 0:
            step = f"Lower `max_risk` in the application now. {self._refit(found)}"
            return Trust("no", "No: known answers are wrong more often than their requests' `max_risk` allows.", step)
        if "auroc" in ready and weighted["auroc"]["high"] < _USELESS_AUROC:
            return Trust("no", "No: the confidence does not tell right answers from wrong ones.", self._refit(found))
        if "error_among_known" in ready:
            return self._by_error(found)
        if "coverage" in ready and weighted["coverage"]["high"] < _RARELY_KNOWN:
            known = percent(weighted["coverage"]["value"])
            sentence = f"It can't be judged: the flag says “knows” for {known} of answers."
            step = "Give the model passages to answer from, serve a stronger one, or lower `min_confidence`."
            return Trust("unknown", sentence, step)
        return None

    def _by_error(self, found: Json) -> Trust:
        error, promised = Estimate(**found["weighted"]["error_among_known"]), found["weighted"]["promised_error"]
        assert error.value is not None and error.low is not None and error.high is not None
        right = f"when the flag says “knows”, {percent(1 - error.value)} of answers are right"
        likely = f"{right} (likely {percent(1 - error.high)} to {percent(1 - error.low)})"
        if error.low > promised + _NOTABLE_GAP:
            sentence = f"{likely}, where their confidence promises {percent(1 - promised)}."
            if error.value > promised + _GRAVE_GAP:
                return Trust("no", f"No: {sentence}", self._refit(found))
            return Trust("partly", f"Only in part: {sentence}", self._refit(found))
        if error.high <= _TOLERATED_ERROR:
            return Trust("yes", f"Yes: {likely}.", self._keep_watching())
        if error.value <= _TOLERATED_ERROR:
            return Trust("probably", f"Probably: {likely}.", f"More audits narrow that range. {self._audit(found)}")
        step = "Their confidence promises no more than that. For fewer mistakes, raise `min_confidence`."
        return Trust("partly", f"Only in part: {likely}.", step)

    def _too_early(self, found: Json) -> Trust:
        if older := found["older_labels"] * (not found["labels"]["total"]):
            sentence = f"It can't be judged now: the only {count(older, 'label')} "
            sentence += f"{'is on an answer' if older == 1 else 'are on answers'} from before this period."
            return Trust("unknown", sentence, f"{self._audit(found)} A longer period may show the older ones.")
        if not found["audits_needed"]:
            sentence = "It is too early to say: no answer that was sent to review has a decision."
            if found["waiting"]["review"]:
                return Trust("unknown", sentence, "Decide the reviews that wait in the queue.")
            return Trust("unknown", sentence, self._more("reviews"))
        more = count(found["audits_needed"], "more audit" if found["labels"]["audit"] else "audit")
        return Trust("unknown", f"It is too early to say: that takes about {more}.", self._audit(found))

    @property
    def _setting(self) -> str:
        return "`KNOWSVC_AUDIT_RATE`" if self.profile == DEFAULT_PROFILE else "the profile's `audit_rate`"

    def _command(self, command: str) -> str:
        profile = without_demo(self.profile)
        if profile == DEFAULT_PROFILE:
            return f"`knowsvc {command}`"
        return f"`knowsvc {command} --profile {profile}`"

    def _turn_on(self, rate: float) -> str:
        return f"Audits are off: set {self._setting} to {rate}, which stores the text of {rate:.0%} of requests."

    def _more(self, kind: str) -> str:
        """How to get labels where none waits in the queue. While audits are off, not even a review is weighted."""
        if is_demo(self.profile):
            return f"Run {self._command('demo')} again, with a reviewer's key."
        if not self.audit_rate:
            return self._turn_on(_BRISK_AUDIT_RATE)
        return f"Decide new {kind} as they come."

    def _keep_watching(self) -> str:
        if is_demo(self.profile):
            return "That holds for the demo's questions. Only audits of your own traffic can show that it holds there."
        if not self.audit_rate:
            return f"{self._turn_on(_STEADY_AUDIT_RATE)} Without them, a change would not show."
        return "Keep deciding audits, so that a change shows."

    def _audit(self, found: Json) -> str:
        """How to get more audits."""
        waiting = found["waiting"]["audit"]
        steps = [f"Decide the {count(waiting, 'open audit')} in the queue."] if waiting else []
        if (missing := found["audits_needed"] - waiting) > 0:
            steps.append(self._draw(missing, "the rest" if waiting else "they"))
        return " ".join(steps) or self._more("audits")

    def _draw(self, missing: int, subject: str) -> str:
        """How to have this many more audits drawn, and how long that takes."""
        if is_demo(self.profile):
            return f"Run {self._command(f'demo --requests {missing}')}, with a reviewer's key."
        rate = self.audit_rate or _BRISK_AUDIT_RATE
        requests = count(math.ceil(missing / rate), "more request")
        if not self.audit_rate:
            return f"{self._turn_on(rate)} Then {subject} take {requests}."
        wait = f"with {100 * rate:g}% audited, {subject} take {requests}."
        if rate < _BRISK_AUDIT_RATE:
            return f"Raise {self._setting} to {_BRISK_AUDIT_RATE} for a while: {wait}"
        return f"Decide new audits as they come: {wait}"

    def _refit(self, found: Json) -> str:
        if is_demo(self.profile):
            return f"Fit it on your own questions with {self._command('calibrate DATA --promote')}."
        command = self._command("calibrate --from-labels --promote")
        missing = _FEWEST_TO_REFIT - found["labels"]["total"]
        if missing <= 0:
            return f"Refit it on these labels with {command}."
        step = f"Decide {count(missing, 'more item')}, and then refit it with {command}."
        if not self.audit_rate and found["unresolved"] < missing:
            return f"{self._turn_on(_BRISK_AUDIT_RATE)} {step}"
        return step


def audits_needed(sample: Sample) -> int:
    """About how many more audits give enough known answers to judge the flag."""
    audits = [label for label in sample.labelled if label.source == "audit" and label.audit_rate > 0]
    known = np.array([1 / label.audit_rate for label in audits if label.knows])
    missing = live.ENOUGH["error_among_known"][1] - effective(known)
    return max(0, math.ceil(missing * (len(audits) + 2) / (len(known) + 1)))
