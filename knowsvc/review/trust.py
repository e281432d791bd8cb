"""Whether the flag can be trusted, in one sentence, and the next step that helps. It claims only what audits show."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from knowsvc.common.profiles import is_demo, without_demo
from knowsvc.protocol import DEFAULT_PROFILE, Json
from knowsvc.review import live
from knowsvc.review.samples import Sample
from knowsvc.review.weighting import drawn_labels
from knowsvc.stats.bootstrap import Estimate
from knowsvc.stats.writing import count, percent

# The flag earns a plain yes where at most this share of known answers can be wrong.
_TOLERATED_ERROR = 0.2
# Below this AUROC, no threshold sets right answers usefully apart.
_USELESS_AUROC = 0.6
# How far the error among known answers may be above what their confidence promises: unremarked, and at most.
_NOTABLE_GAP, _GRAVE_GAP = 0.02, 0.15
_RARELY_KNOWN = 0.1
FEWEST_TO_REFIT = 120
# The audit rates that it advises: to notice a change, and to get an answer soon.
_STEADY_AUDIT_RATE, _BRISK_AUDIT_RATE = 0.02, 0.2
_AFTER_A_REFIT = (
    "This release is already a refit on labels, so another will not help unless the traffic has changed since. "
    "Raise `min_confidence` or use mode `review` now. Then give the model passages to answer from, or serve a "
    "stronger one."
)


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
    # The release that serves the profile is itself a refit on labels.
    is_refit: bool = False

    def entry(self, sample: Sample, older_labels: int = 0) -> Json:
        """A sample's figures with what they mean, and the same for each task. The page and the metrics show this."""
        whole = self._with_trust(sample, older_labels)
        if len(sample.tasks) == 1:
            return whole | {"tasks": dict.fromkeys(sample.tasks, whole)}
        tasks = {task: self._with_trust(part) for task, part in sample.tasks.items()}
        return whole | {"trust": _naming_failed_tasks(Trust(**whole["trust"]), tasks)._asdict(), "tasks": tasks}

    def report(self, samples: Mapping[str, Sample], older_labels: Mapping[str, int], active: str) -> list[Json]:
        """An entry for each release that has items or labels, and for the active one."""
        seen = {release for release, sample in samples.items() if sample.tasks or sample.no_claim}
        entries = []
        for release in sorted({active, *seen, *older_labels}):
            entry = self.entry(samples.get(release, Sample()), older_labels.get(release, 0))
            entries.append({"release": release, **entry})
        return entries

    def _with_trust(self, sample: Sample, older_labels: int = 0) -> Json:
        found = live.figures(sample) | {"audits_needed": audits_needed(sample), "older_labels": older_labels}
        return found | {"trust": (self._judged(found) or self._too_early(found))._asdict()}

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
        compared = f"{likely}, where their confidence promises {percent(1 - promised)}."
        if error.low > promised + _NOTABLE_GAP:
            sentence = f"{compared} That gap is too large for chance."
            if error.value > promised + _GRAVE_GAP:
                return Trust("no", f"No: {sentence}", self._refit(found))
            return Trust("partly", f"Only in part: {sentence}", self._refit(found))
        has_gap = error.value > promised + _NOTABLE_GAP
        sentence = f"{compared} That gap may be chance." if has_gap else compared
        if error.high <= _TOLERATED_ERROR:
            return Trust("yes", f"Yes: {sentence}", self._keep_watching())
        if error.value <= _TOLERATED_ERROR:
            return Trust("probably", f"Probably: {sentence}", f"More audits narrow that range. {self._audit(found)}")
        step = "For fewer mistakes, raise `min_confidence`."
        if has_gap:
            step += f" More audits show whether the gap is real. {self._audit(found)}"
        return Trust("partly", f"Only in part: {sentence}", step)

    def _too_early(self, found: Json) -> Trust:
        if older := found["older_labels"] * (not found["labels"]["total"]):
            sentence = f"It can't be judged now: the only {count(older, 'label')} "
            sentence += f"{'is on an answer' if older == 1 else 'are on answers'} from before this period."
            return Trust("unknown", sentence, f"{self._audit(found)} A longer period may show the older ones.")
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

    def _more(self) -> str:
        """How to get audits where none waits in the queue."""
        if is_demo(self.profile):
            return f"Run {self._command('demo')} again, with a reviewer's key."
        if not self.audit_rate:
            return self._turn_on(_BRISK_AUDIT_RATE)
        return "Decide new audits as they come."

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
        return " ".join(steps) or self._more()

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
        if self.is_refit:
            return _AFTER_A_REFIT
        command = self._command("calibrate --from-labels --promote")
        missing = FEWEST_TO_REFIT - found["labels"]["total"]
        if missing <= 0:
            return f"Refit it on these labels with {command}."
        step = f"Decide {count(missing, 'more item')}, and then refit it with {command}."
        if not self.audit_rate and found["unresolved"] < missing:
            return f"{self._turn_on(_BRISK_AUDIT_RATE)} {step}"
        return step


def _naming_failed_tasks(whole: Trust, tasks: Mapping[str, Json]) -> Trust:
    """The tasks that work must not hide one that does not."""
    failed = {task: Trust(**entry["trust"]) for task, entry in tasks.items() if entry["trust"]["answer"] == "no"}
    if not failed:
        return whole
    names = " and ".join(f"`{task}`" for task in failed)
    subject = f"the task {names}" if len(failed) == 1 else f"the tasks {names}"
    if whole.answer == "no":
        return whole._replace(sentence=f"{whole.sentence} It fails for {subject}.")
    task, first = next(iter(failed.items()))
    cause = first.sentence.removeprefix("No: ")
    return Trust("partly", f"Only in part: it fails for {subject}. For `{task}`, {cause}", first.next_step)


def audits_needed(sample: Sample) -> int:
    """About how many more audits give enough known answers to judge the flag. Each counts, whatever its rate."""
    audited = [label.knows for label in drawn_labels(sample) if label.source == "audit"]
    missing = live.ENOUGH["error_among_known"][1] - sum(audited)
    flags = audited + sample.recent_flags
    return max(0, math.ceil(missing * (len(flags) + 2) / (sum(flags) + 1)))
