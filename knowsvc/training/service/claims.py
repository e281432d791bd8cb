"""The claims of graded replies, as the reader gets them when it serves. The model is not asked."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from knowsvc.chat.draft import Draft
from knowsvc.chat.request import ChatRequest
from knowsvc.core.laying_out import laid_out
from knowsvc.core.outlining import outline
from knowsvc.engines.encoders import Encoders, Pair, Rows
from knowsvc.evaluation.questions import Question
from knowsvc.evaluation.questions.plan import Plan
from knowsvc.signals import reader
from knowsvc.signals.base import Evidence
from knowsvc.signals.claims import Claim
from knowsvc.tasks import Prompt, task_of


class GradedPair(NamedTuple):
    pair: Pair
    # None in a wrong reply that has several claims and no marks, since any of them may be right.
    correct: bool | None
    is_field: bool


async def graded_pairs(reply: Question, plan: Plan, encoders: Encoders) -> list[GradedPair]:
    text, prompt = reply.response or "", Prompt.of(ChatRequest(plan.request(reply)))
    layout = await laid_out(prompt, reply.task, encoders)
    evidence = Evidence(prompt, layout, task_of(layout.task), Draft(text, [{"token": text, "logprob": 0.0}]))
    if not evidence.task.is_structured:
        evidence = replace(evidence, given_outline=await outline(encoders, evidence, is_logged=True))
    claims = reader.claims_to_read(evidence)
    excerpts = await reader.excerpts_for(encoders, evidence, claims)
    return [
        GradedPair(excerpt.pair, _grade(claim, reply, len(evidence.claims)), claim.leaf is not None)
        for claim, excerpt in zip(claims, excerpts, strict=True)
    ]


def _grade(claim: Claim, reply: Question, claims: int) -> bool | None:
    if claim.leaf and reply.wrong_paths:
        return not any(f"{claim.leaf.path}/".startswith(f"{path}/") for path in reply.wrong_paths)
    if claim.part and reply.wrong_spans:
        return not any(claim.part.start < end and start < claim.part.end for start, end in reply.wrong_spans)
    return reply.correct if reply.correct or claims == 1 else None


class GradedClaims:
    """Graded sentences, with what the reader made of them. One that several replies share counts once."""

    def __init__(self, encoders: Encoders, plan: Plan) -> None:
        self._encoders, self._plan = encoders, plan
        self._claims: dict[Pair, tuple[Rows, bool]] = {}
        self.replies: list[Question] = []

    @property
    def rows(self) -> Rows:
        """The reader's logits and states."""
        return np.array([row for row, _ in self._claims.values()])

    @property
    def correct(self) -> list[bool]:
        return [is_right for _, is_right in self._claims.values()]

    async def add(self, reply: Question) -> None:
        found = await graded_pairs(reply, self._plan, self._encoders)
        grades = {each.pair: each.correct for each in found if each.correct is not None and not each.is_field}
        if grades:
            rows = await self._encoders.read(list(grades))
            for (pair, is_right), row in zip(grades.items(), rows, strict=True):
                self._claims[pair] = row, is_right
        self.replies.append(reply)
