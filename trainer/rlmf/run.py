"""One RLMF run: lessons, the supervised stage, the choice of questions, and GRPO."""

import time
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from knowsvc import KnowsvcError
from knowsvc.training import DataError, Json
from knowsvc.training.data import Question, Row
from knowsvc.training.service import Evaluator
from trainer.budget import Budget
from trainer.checkpoint import RunState
from trainer.rlmf.lessons import lessons
from trainer.rlmf.recipe import RlmfRecipe
from trainer.rlmf.selection import select
from trainer.rlmf.stages import VLLM_SHARE, Stages
from trainer.rlmf.student import Student
from trainer.rlmf.supervised import Lesson
from trainer.run import Run

LESSONS = "lessons.json"
_SELECTION = "selection.json"
# Of the time for training.
_LESSON_SHARE = 0.25
_PANELS = {
    "loss": "Supervised loss on the text",
    "confidence_error": "Supervised error of the confidence",
    "faithfulness": "Faithfulness reward",
    "strict_format": "Well-formed samples",
}


class RlmfRun(Run):
    def __init__(
        self,
        evaluator: Evaluator,
        questions: Sequence[Question],
        recipe: RlmfRecipe,
        budget: Budget,
        *,
        on_vllm: bool = False,
    ) -> None:
        about = asdict(recipe) | {"agreement": evaluator.grading.agreement.name}
        super().__init__(evaluator, questions, budget, about, same_answers=False)
        self._recipe = recipe
        self._on_vllm = on_vllm

    @property
    def _made_by(self) -> str:
        return "rlmf"

    async def _check(self) -> None:
        session = self._session
        if session.model.quantization:
            raise KnowsvcError("RLMF cannot train on quantised weights: train the model that they were made from")
        if ":" in session.parent.source.settings.device:
            raise KnowsvcError("TRL trains on the first GPU: pick it with CUDA_VISIBLE_DEVICES, not KNOWSVC_DEVICE")
        session.parent.source.tokenizer()

    async def _train(self, state: RunState, graded: list[tuple[Question, Row]], files: Path) -> list[Question]:
        session, recipe, evaluator = self._session, self._recipe, self._evaluator
        # Settled before the first step, since a resumed run must learn from the same lessons.
        taught = self._training[: state.training_rows or recipe.lessons]
        seconds = None if state.training_rows else _LESSON_SHARE * self._training_seconds
        made = await lessons(evaluator, taught, self._folder / LESSONS, recipe.sentences, seconds)
        taught, state.training_rows = taught[: len(made)], len(made)
        state.save(self._folder)

        await session.drop_copy()
        session.parent.source.check_gpu(extra_bytes_per_weight=1, extra_share=VLLM_SHARE * self._on_vllm)
        student = Student(session.parent.source, evaluator.plan, recipe)
        chosen: list[Question] = []
        with self._journal(recipe.supervised_steps + recipe.steps, _shown, _PANELS) as journal:
            stages = Stages(student, recipe, journal, time.monotonic() + self._training_seconds)
            await stages.supervise(_encoded(student, taught, made))
            if recipe.steps and (stages.has_time or journal.done > recipe.supervised_steps):
                usable = [question for question in self._training if student.fits(question)]
                chosen = await select(student, usable, recipe, self._folder / _SELECTION, lambda: stages.has_time)
            if chosen and stages.has_time and journal.done < recipe.supervised_steps + recipe.steps:
                await stages.reinforce(chosen, evaluator, on_vllm=self._on_vllm)
        session.parent.write_direct_adapter(files, student.adapter(), states_confidence=True)
        return [*taught, *chosen]


def _encoded(student: Student, questions: Sequence[Question], made: list[list[list[str]]]) -> list[Lesson]:
    """Each lesson keeps the sentences that, with their marks, fit a reply."""
    encoded, limit = [], student.prompter.plan.token_limit()
    for question, samples in zip(questions, made, strict=True):
        prompt = student.prompter.prompts(question).direct
        for marked in samples if student.fits(question) else ():
            replies = (student.marker.reply(marked[:count]) for count in range(len(marked), 0, -1))
            if reply := next((each for each in replies if len(each.tokens) <= limit), None):
                encoded.append(Lesson(prompt, reply))
    if not encoded:
        raise DataError("No sample has a whole sentence that fits a reply with its confidence: raise --max-tokens")
    return encoded


def _shown(line: Json) -> str:
    if line["stage"] == "supervised":
        return f"supervised  loss {line['loss']:.3f}  confidence off by {line['confidence_error']:.2f}"
    return f"reward {line['reward']:.2f}  faithful {line['faithfulness']:.2f}  well-formed {line['strict_format']:.0%}"
