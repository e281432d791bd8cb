"""The claims of graded replies, as the reader gets them when it serves. The model is not asked."""

from dataclasses import replace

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


class GradedClaims:
    """A claim that several replies share counts once."""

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
        evidence = await self._evidence(reply)
        claims = [] if evidence.task.is_structured else reader.claims_to_read(evidence)
        # Where a wrong reply has several claims and no marks, any of them may be right.
        if claims and (reply.correct or reply.wrong_spans or len(evidence.claims) == 1):
            pairs = [each.pair for each in await reader.excerpts_for(self._encoders, evidence, claims)]
            for claim, pair, row in zip(claims, pairs, await self._encoders.read(pairs), strict=True):
                self._claims[pair] = row, _is_right(claim, reply)
        self.replies.append(reply)

    async def _evidence(self, reply: Question) -> Evidence:
        text, prompt = reply.response or "", Prompt.of(ChatRequest(self._plan.request(reply)))
        layout = await laid_out(prompt, reply.task, self._encoders)
        evidence = Evidence(prompt, layout, task_of(layout.task), Draft(text, [{"token": text, "logprob": 0.0}]))
        return replace(evidence, given_outline=await outline(self._encoders, evidence, is_logged=True))


def _is_right(claim: Claim, reply: Question) -> bool:
    if not (reply.wrong_spans and claim.part):
        return bool(reply.correct)
    return not any(claim.part.start < end and start < claim.part.end for start, end in reply.wrong_spans)
