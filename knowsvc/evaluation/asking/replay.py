"""Grade and judge a recording's answers again, without the model that gave them."""

from dataclasses import replace

from knowsvc.calibration.heads import Calibration
from knowsvc.core import recording as recorded_answers
from knowsvc.core import stored_rules
from knowsvc.core.laying_out import laid_out
from knowsvc.core.outlining import outline
from knowsvc.core.prepared import encoders_for
from knowsvc.core.recording import RecordedAnswer
from knowsvc.evaluation.asking.answers import Answer, to_row
from knowsvc.evaluation.asking.recording import FORMAT, Recording
from knowsvc.evaluation.asking.runner import together
from knowsvc.evaluation.grading.graders import Grader
from knowsvc.evaluation.questions.plan import Plan
from knowsvc.evaluation.rows import Row
from knowsvc.protocol import SAMPLES, Abstention, Language
from knowsvc.settings import Settings
from knowsvc.signals import reader, stated
from knowsvc.signals.base import Offer
from knowsvc.signals.meta import MetaPass
from knowsvc.signals.probes import Probes
from knowsvc.signals.samples import Samples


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
                language = plan.language_for(question)
                by_word_rules = self._calibration and self._calibration.needs_word_rules
                knowledge = self.judged(recorded, language).knowledge if by_word_rules else None
                if recording.format < FORMAT:
                    recorded = await self._read_anew(recorded, is_logged=question.response is not None)
                recorded = replace(recorded, knowledge=knowledge) if knowledge else self.judged(recorded, language)
                rows[key] = await to_row(key, question, language, Answer.recorded(recorded), grader)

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
            samples=SAMPLES if Samples.name in evidence.passes else 0,
            meta=has_meta and MetaPass.name in evidence.passes,
            check=True,
            calls="judge",
        )
        offer = Offer(
            options,
            evidence.task.name,
            has_states=probes is not None,
            states_confidence=stated.SIGNAL in recorded.knowledge.signals,
            has_labels=bool(evidence.prompt.choices),
            has_passages=bool(evidence.layout.passages),
            reader=origin.reader,
        )
        policy = stored_rules.policy_for(offer, self._release, calibration, self._threshold, probes)
        return replace(recorded, knowledge=recorded_answers.judged(evidence, policy, origin))

    async def _read_anew(self, recorded: RecordedAnswer, *, is_logged: bool) -> RecordedAnswer:
        """Format 1 holds only what the served model showed, so the encoders read its prompt and its answer now."""
        encoders = encoders_for(Settings.load(), self._calibration)
        evidence, draft = recorded.evidence, recorded.evidence.draft
        if is_logged and draft.entries:  # It was scored without its markup.
            draft = replace(draft, content=draft.spelled)
        layout = await laid_out(evidence.prompt, evidence.task.name, encoders)
        evidence = replace(evidence, layout=layout, draft=draft)
        if not (draft.calls or draft.is_empty or evidence.task.is_structured):
            evidence = replace(evidence, given_outline=await outline(encoders, evidence, is_logged=is_logged))
        if encoders.reader and evidence.sources:
            evidence = evidence.with_passes({reader.Reader.name: await reader.run(encoders, evidence)})
        return replace(
            recorded, evidence=evidence, origin=recorded.origin.model_copy(update={"reader": encoders.reader})
        )
