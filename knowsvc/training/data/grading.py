"""Grade a trainer's replies as `knowsvc eval` does, but without the reader, which would slow each step."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from knowsvc.entrypoints.cli.judges import open_agreement, open_grader
from knowsvc.evaluation.asking.agreement import Agreement, Overlap, beliefs
from knowsvc.evaluation.grading.graders import BY_ALIAS, BY_KIND, Grader, Judge
from knowsvc.evaluation.questions import Question
from knowsvc.text.marks import Stated, mark
from knowsvc.text.sentences import split

# Each reply's text, and whether it was cut off.
Replies = Sequence[tuple[str, bool]]


class MarkedClaim(NamedTuple):
    """A sentence. `stated` is None unless it ends with one well-formed mark, and holds no other."""

    stated: float | None
    belief: float


@dataclass(frozen=True)
class Grading:
    """Who decides whether an answer is right, and whether a sample agrees with a sentence."""

    grader: Grader = BY_KIND
    agreement: Agreement = field(default_factory=Overlap)

    @classmethod
    @asynccontextmanager
    async def open(
        cls,
        grader: str | None,
        judge_model: str | None = None,
        judge_url: str | None = None,
        agreement: str = "overlap",
        agreement_model: str | None = None,
        agreement_url: str | None = None,
    ) -> AsyncIterator[Self]:
        """From a command's flags. The model in training cannot be its own judge."""
        async with (
            open_grader(None, grader, judge_model, judge_url, with_reader=False) as grading,
            open_agreement(agreement, agreement_model, agreement_url) as agreeing,
        ):
            yield cls(grading, agreeing)

    @property
    def has_judge(self) -> bool:
        return isinstance(self.grader, Judge)

    def resuming(self, stored_grader: str | None) -> Self:
        """A run that began when `alias` was the default goes on with it."""
        return replace(self, grader=BY_ALIAS) if self.grader == BY_KIND and stored_grader == BY_ALIAS.name else self

    async def is_correct(self, question: Question, answer: str, *, cut_off: bool = False) -> bool:
        """An ungraded answer is rewarded as a wrong one, or a model could gain by being unclear."""
        return bool(await self.grader.grade(question, answer, cut_off=cut_off))

    async def claims(self, question: Question, replies: Replies) -> list[tuple[list[MarkedClaim], bool]]:
        """For each reply with marks: its sentences, held against all the other replies, and whether it is right."""
        stated = [Stated.read(text, cut_off=cut_off) for text, cut_off in replies]
        texts, pieces = [reply.text.strip() for reply in stated], [split(reply.text) for reply in stated]
        claims = [
            (reply.text[start:end], texts[:index] + texts[index + 1 :])
            for index, reply in enumerate(stated)
            for start, end, *_ in pieces[index]
        ]
        found = iter(await beliefs(self.agreement, question.question, claims))
        return [
            (
                [MarkedClaim(_own_mark(reply, start, end), next(found)) for start, end, *_ in own],
                await self.is_correct(question, text, cut_off=reply.cut_off),
            )
            for reply, text, own in zip(stated, texts, pieces, strict=True)
        ]

    async def marked(self, question: Question, replies: Replies, most: int | None) -> list[list[str]]:
        """For each reply with no marks: its first `most` whole sentences, marked with how often the others agree."""
        marked = []
        for index, (text, cut_off) in enumerate(replies):
            pieces = split(text)[: -1 if cut_off else None][:most]
            others = [other for other, _ in (*replies[:index], *replies[index + 1 :])]
            claims = [(text[start:end], others) for start, end, *_ in pieces]
            found, ends = await beliefs(self.agreement, question.question, claims), [piece.end for piece in pieces]
            marked.append([text[a:b] + mark(belief) for a, b, belief in zip([0, *ends], ends, found, strict=False)])
        return marked


def _own_mark(reply: Stated, start: int, end: int) -> float | None:
    marks = [mark for mark in reply.marks if start < mark.offset <= end]
    return marks[0].confidence if len(marks) == 1 and marks[0].offset == end else None
