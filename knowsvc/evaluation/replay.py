"""Grade and judge a recording's answers again, without the model that gave them."""

from dataclasses import replace

from knowsvc.calibration.heads import Calibration
from knowsvc.core import verdicts
from knowsvc.core.outlining import outliner
from knowsvc.core.policy import Policy
from knowsvc.core.recording import RecordedAnswer
from knowsvc.evaluation.answers import Answer, to_row
from knowsvc.evaluation.graders import Grader
from knowsvc.evaluation.plan import Plan
from knowsvc.evaluation.recording import Recording
from knowsvc.evaluation.rows import Row
from knowsvc.evaluation.runner import together
from knowsvc.protocol import SAMPLES, Abstention, Language
from knowsvc.settings import Settings
from knowsvc.signals.base import Offer
from knowsvc.signals.probes import Probes


class Replay:
    """A stand-in for the model that made some recordings, under the calibration of one release."""

    def __init__(self, release: str, calibration: Calibration | None, threshold: float = 0.5) -> None:
        self._release, self._calibration, self._threshold = release, calibration, threshold
        self._probes: Probes | None = None

    async def rows(
        self, recording: Recording, grader: Grader, limit: int | None = None, concurrency: int = 16
    ) -> list[Row]:
        plan, rows = Plan(language=recording.facts.get("language")), {}
        keys = list(recording.questions)[:limit]
        waiting = iter(keys)

        async def work() -> None:
            for key in waiting:
                question, recorded = recording.questions[key], recording[key]
                recorded = await _outlined(recorded, is_logged=question.response is not None)
                language = plan.language_for(question)
                answer = Answer.recorded(self.judged(recorded, language))
                rows[key] = await to_row(key, question, language, answer, grader)

        await together(work() for _ in range(concurrency))
        return [rows[key] for key in keys]

    def judged(self, recorded: RecordedAnswer, language: Language = "en") -> RecordedAnswer:
        """A calibration that was fitted with another meta prompt judges without the meta pass."""
        calibration, evidence, origin = self._calibration, recorded.evidence, recorded.origin
        probes = None
        if calibration and calibration.has_probes and evidence.draft.states is not None:
            probes = self._probes = self._probes or Probes(calibration.all_probes(origin.default_depth))
        has_meta = not calibration or calibration.meta_prompts.get(language) == recorded.meta_prompt
        options = Abstention(
            mode="flag",
            language=language,
            samples=SAMPLES if "samples" in evidence.passes else 0,
            meta=has_meta and "meta" in evidence.passes,
            check="check" in evidence.passes,
            calls="judge",
        )
        states_confidence = "stated_confidence" in recorded.knowledge.signals
        offer = Offer(options, evidence.task.name, probes is not None, states_confidence, bool(evidence.prompt.choices))
        policy = Policy.choose(offer, self._release, calibration, self._threshold, probes)
        knowledge = verdicts.judge(evidence.read_out(probes, origin.depths) if probes else evidence, policy)
        return replace(recorded, knowledge=knowledge)


async def _outlined(recorded: RecordedAnswer, *, is_logged: bool) -> RecordedAnswer:
    """A recording of version 0.2.0 has no outlines, so the encoder reads its prose now."""
    evidence = recorded.evidence
    offer = Offer(Abstention(), evidence.task.name, has_labels=bool(evidence.prompt.choices))
    if evidence.given_outline or evidence.draft.calls or evidence.draft.is_empty or offer.is_structured:
        return recorded
    reader = outliner(Settings.load().encoder)
    outline = await reader.outline(evidence.prompt, evidence.task, evidence.draft, is_logged=is_logged)
    return replace(recorded, evidence=replace(evidence, given_outline=outline))
