"""The training questions as tokens, and a member's outcome on a batch of them, on any engine."""

import functools
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from knowsvc.chat.draft import END_THINK
from knowsvc.errors import DataError
from knowsvc.evaluation.grading import matches_alias
from knowsvc.evaluation.grading.graders import BY_ALIAS
from knowsvc.evaluation.questions import Question
from knowsvc.signals.base import Signals
from knowsvc.training.data import Grading, Outcome
from knowsvc.training.model.passes import Enough, Prompter


class Answering(Protocol):
    async def both(
        self, direct: Sequence[tuple[list[int], Enough]], meta: Sequence[list[int]]
    ) -> tuple[list[list[int]], list[Signals]]: ...


class TokenizedQuestions:
    """The questions that fit the model's context, with their prompts.

    Scoring leaves out what cannot change a reward: answers that cannot be right, and the rest of one that is.
    """

    def __init__(self, prompter: Prompter, questions: Sequence[Question], grading: Grading, context: int) -> None:
        prompted = ((question, prompter.prompts(question)) for question in questions)
        self.rows = [(question, prompts) for question, prompts in prompted if prompter.length(prompts) <= context]
        if not self.rows:
            raise DataError("--scope full needs training questions that fit the model's context")
        self.prompter = prompter
        self._grading = grading
        self._thinks_first = prompter.template.opens_thought(prompter.request(self.rows[0][0]))

    async def score(self, engine: Answering, batch: Sequence[int]) -> Outcome:
        rows = [self.rows[index] for index in batch]
        answerable = [(question, prompts) for question, prompts in rows if _has_gold(question)]
        direct = [(prompts.direct, functools.partial(self._is_right, question)) for question, prompts in answerable]
        answers, signals = await engine.both(direct, [prompts.meta for _, prompts in rows])
        written = iter(answers)
        correct = [_has_gold(question) and await self._grade(question, next(written)) for question, _ in rows]
        return Outcome(np.array(correct), np.array([meta["meta_yes"] for meta in signals]))

    async def _grade(self, question: Question, tokens: list[int]) -> bool:
        cut_off = len(tokens) >= self.prompter.plan.token_limit(question.task)
        return await self._grading.is_correct(question, self.prompter.answer(tokens), cut_off=cut_off)

    def _is_right(self, question: Question, tokens: list[int]) -> bool:
        """An alias stands in the answer with a whole word after it, so that no later text can undo the match.

        That holds only for `--grader alias`. The other graders read on, since a reply may yet take its answer back.
        """
        if self._grading.grader != BY_ALIAS or not self.prompter.decode(tokens[-1:])[:1].isspace():
            return False
        if self._thinks_first and END_THINK not in self.prompter.decode(tokens):
            return False
        texts = (self.prompter.answer(part) for part in (tokens[:-1], tokens))
        return all(matches_alias(text, question.answers) for text in texts)


def _has_gold(question: Question) -> bool:
    return bool(question.answers) or question.fields is not None
