"""Grade a trainer's replies as `knowsvc eval` does."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from knowsvc.entrypoints.cli.asking import open_agreement
from knowsvc.evaluation.agreement import Agreement, Overlap, beliefs
from knowsvc.evaluation.asking import is_correct
from knowsvc.evaluation.graders import BY_ALIAS, MATCHERS, Grader
from knowsvc.evaluation.questions import Question
from knowsvc.text.marks import Stated, mark
from knowsvc.text.sentences import split

# Each reply's text, and whether it was cut off.
Replies = Sequence[tuple[str, bool]]


class Claim(NamedTuple):
    """A sentence. `stated` is None unless it ends with one well-formed mark, and holds no other."""

    stated: float | None
    belief: float


@dataclass(frozen=True)
class Grading:
    """Who decides whether an answer is right, and whether a sample agrees with a sentence."""

    grader: Grader = BY_ALIAS
    agreement: Agreement = field(default_factory=Overlap)

    @classmethod
    @asynccontextmanager
    async def open(
        cls, grader: str, agreement: str = "overlap", model: str | None = None, url: str | None = None
    ) -> AsyncIterator[Self]:
        """From a command's flags. `model` and `url` are the agreement's."""
        async with open_agreement(agreement, model, url) as agreeing:
            yield cls(MATCHERS[grader], agreeing)

    async def is_correct(self, question: Question, answer: str) -> bool:
        return await is_correct(self.grader, question, answer)

    async def claims(self, question: Question, replies: Replies) -> list[tuple[list[Claim], bool]]:
        """For each reply with marks: its sentences, held against all the other replies, and whether it is right."""
        stated = [Stated.read(text, cut_off=cut_off) for text, cut_off in replies]
        texts, pieces = [reply.text.strip() for reply in stated], [split(reply.text) for reply in stated]
        claims = [
            (reply.text[start:end], texts[:index] + texts[index + 1 :])
            for index, reply in enumerate(stated)
            for start, end, _ in pieces[index]
        ]
        found = iter(await beliefs(self.agreement, question.question, claims))
        return [
            (
                [Claim(_own_mark(reply, start, end), next(found)) for start, end, _ in own],
                await self.is_correct(question, text),
            )
            for reply, text, own in zip(stated, texts, pieces, strict=True)
        ]

    async def marked(self, question: Question, replies: Replies, most: int | None) -> list[list[str]]:
        """For each reply with no marks: its first `most` whole sentences, marked with how often the others agree."""
        marked = []
        for index, (text, cut_off) in enumerate(replies):
            pieces = split(text)[: -1 if cut_off else None][:most]
            others = [other for other, _ in (*replies[:index], *replies[index + 1 :])]
            claims = [(text[start:end], others) for start, end, _ in pieces]
            found, ends = await beliefs(self.agreement, question.question, claims), [piece.end for piece in pieces]
            marked.append([text[a:b] + mark(belief) for a, b, belief in zip([0, *ends], ends, found, strict=False)])
        return marked


def _own_mark(reply: Stated, start: int, end: int) -> float | None:
    marks = [mark for mark in reply.marks if start < mark.offset <= end]
    return marks[0].confidence if len(marks) == 1 and marks[0].offset == end else None
