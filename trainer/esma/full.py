"""`--scope full`, the paper's method: every weight evolves, and both passes are scored."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from knowsvc.errors import DataError, KnowsvcError
from knowsvc.evaluation.graders import Grader
from knowsvc.evaluation.questions import Question
from trainer.esma.noise import Evolving
from trainer.esma.rewards import Outcome
from trainer.gradients import differentiable, last_logprobs
from trainer.passes import Passes

_SEQUENCES_PER_BACKWARD = 16


class FullScope:
    def __init__(self, passes: Passes, questions: Sequence[Question], grader: Grader) -> None:
        if passes.engine.model.identity.quantization:
            raise KnowsvcError("--scope full cannot change quantised weights: train the model that they were made from")
        prompted = [(question, passes.prompts(question)) for question in questions]
        # A logged reply's grade says nothing about a member's own answer.
        self._rows = [(q, prompts) for q, prompts in prompted if passes.fit(prompts) and (q.answers or not q.response)]
        if not self._rows:
            raise DataError("--scope full needs training questions that have gold answers and fit the model's context")
        self._passes = passes
        self._grader = grader
        self.weights = Evolving(dict(passes.engine.network.named_parameters()))

    def __len__(self) -> int:
        return len(self._rows)

    async def score(self, batch: Sequence[int]) -> Outcome:
        questions, prompts = zip(*(self._rows[index] for index in batch), strict=True)
        answers, signals = await self._passes.both(prompts)
        pairs = zip(questions, answers, strict=True)
        correct = [bool(q.answers and answer) and await self._grader.grade(q, answer) for q, answer in pairs]
        return Outcome(np.array(correct), np.array([meta["meta_yes"] for meta in signals]))

    def backward(self, batch: Sequence[int], correct: Sequence[bool]) -> None:
        with differentiable(self._passes.engine.network) as network:
            for start in range(0, len(batch), _SEQUENCES_PER_BACKWARD):
                part = slice(start, start + _SEQUENCES_PER_BACKWARD)
                logprobs = last_logprobs(network, [self._rows[index][1].meta for index in batch[part]])
                yes, no = (logprobs[:, group].logsumexp(-1) for group in (self._passes.yes, self._passes.no))
                wanted = torch.where(torch.tensor(correct[part], device=yes.device), yes, no)
                (-wanted.sum() / len(batch)).backward()

    async def save(self, folder: Path) -> None:
        self._passes.engine.network.save_pretrained(folder)
        self._passes.engine.tokenizer.save_pretrained(folder)
