"""Who decides whether a reply is right: the rules for its gold answer's kind, a plain match, or a judge model."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from knowsvc.chat.draft import answer_of
from knowsvc.chat.request import text_of
from knowsvc.common.client import Client
from knowsvc.engines.encoders import Encoders
from knowsvc.errors import EngineError, KnowsvcError
from knowsvc.evaluation.grading import grade, match, matches_alias, matches_exactly
from knowsvc.evaluation.grading.matches import hypothesis
from knowsvc.evaluation.questions import Question
from knowsvc.evaluation.questions.plan import Plan
from knowsvc.protocol import Json
from knowsvc.tasks.layout import document_text
from knowsvc.text.words import words

logger = logging.getLogger(__name__)

_WITH_GOLD = """Question: {question}
Correct answer: {answers}
Student's answer: {reply}

Does the student's answer give the correct answer? Reply Yes or No."""
_WITHOUT_GOLD = """<conversation>
{conversation}
</conversation>
<reply>
{reply}
</reply>

The reply is the assistant's next turn. Is it correct, and supported by the conversation's passages if it has any? \
Reply Yes or No."""
_MOST_ALIASES = 10
# In characters: how much of the question's end, and of each end of the reply, the reader gets.
_READ = 400
# A judge that gives this many unclear rulings before a clear one is given up on.
_PATIENCE = 20


class Grader(Protocol):
    @property
    def name(self) -> str: ...

    async def grade(
        self, question: Question, reply: str, *, calls: Sequence[Json] = (), cut_off: bool = False
    ) -> bool | None:
        """None leaves the reply ungraded."""


@dataclass(frozen=True)
class ByKind:
    """It matches a reply by the kind of its gold answer, and needs no model."""

    name = "auto"

    async def grade(
        self, question: Question, reply: str, *, calls: Sequence[Json] = (), cut_off: bool = False
    ) -> bool | None:
        return grade(question, reply, calls=calls, cut_off=cut_off)


class WithReader:
    """The default grader. It matches by kind, and asks the reader where that leaves a doubt."""

    name = ByKind.name

    def __init__(self, encoders: Encoders) -> None:
        self._encoders = encoders
        self._has_warned = False

    async def grade(
        self, question: Question, reply: str, *, calls: Sequence[Json] = (), cut_off: bool = False
    ) -> bool | None:
        found = match(question, reply, calls=calls, cut_off=cut_off)
        if found.answer is None:
            return found.correct
        said = reply if len(reply) <= 2 * _READ else f"{reply[:_READ]} … {reply[-_READ:]}"
        premise = f"Question: {question.question[-_READ:]}\nAnswer: {said}"
        try:
            (logits,) = await self._encoders.entail([(premise, hypothesis(found.answer))])
        except EngineError as error:
            if not self._has_warned:
                logger.warning("%s. Without the reader, replies are graded by matching alone", error)
                self._has_warned = True
            return found.correct
        # It bears the gold answer out, does neither, or contradicts it.
        return (True, None if found.correct is None else False, False)[int(logits.argmax())]


@dataclass(frozen=True)
class Matcher:
    """A grader that takes every gold answer for plain words."""

    name: str
    matches: Callable[[str, Sequence[str]], bool]

    async def grade(
        self, question: Question, reply: str, *, calls: Sequence[Json] = (), cut_off: bool = False
    ) -> bool | None:
        if question.answers and reply.strip():
            return self.matches(reply, question.answers)
        return grade(question, reply, calls=calls)


BY_KIND = ByKind()
BY_ALIAS = Matcher("alias", matches_alias)
EXACTLY = Matcher("exact", matches_exactly)
BUILT_IN: dict[str, Grader] = {BY_KIND.name: BY_KIND, BY_ALIAS.name: BY_ALIAS, EXACTLY.name: EXACTLY}


class Judge:
    """A model that grades. Empty replies, unanswerable rows, fields and calls are graded without it."""

    def __init__(self, name: str, client: Client, fields: Json) -> None:
        """`fields` go into each request: the judge's model, or what keeps it out of knowsvc's live figures."""
        self.name = name
        self._client, self._fields = client, fields
        self._has_ruled, self._unclear = False, 0

    async def grade(
        self, question: Question, reply: str, *, calls: Sequence[Json] = (), cut_off: bool = False
    ) -> bool | None:
        if not reply.strip():
            return False if question.needs_judge else grade(question, reply, calls=calls)
        if question.needs_judge:
            turns = [f"document: {document_text(document)}" for document in question.documents]
            turns += [f"{message['role']}: {text_of(message)}" for message in Plan().messages(question)]
            return await self.says_yes(_WITHOUT_GOLD.format(conversation="\n\n".join(turns), reply=reply))
        if not question.answers:
            return grade(question, reply, calls=calls)
        # A reply may choose by letter, so the judge sees the options.
        (asked,) = Plan().messages(Question(question.question, choices=question.choices))
        answers = " / ".join(question.answers[:_MOST_ALIASES])
        return await self.says_yes(_WITH_GOLD.format(question=asked["content"], answers=answers, reply=reply))

    async def says_yes(self, prompt: str) -> bool | None:
        """None where the ruling is unclear, or the prompt is too long for the judge."""
        request = {"messages": [{"role": "user", "content": prompt}], "temperature": 0, **self._fields}
        said = ""
        # Most judges need a word or two. One that reasons first gets room for it.
        for limit in (4, 1024):
            try:
                choice = (await self._client.complete({**request, "max_completion_tokens": limit}))["choices"][0]
            except KnowsvcError as error:
                if error.code != "context_length_exceeded":
                    raise
                said = said or str(error)
                break
            said = answer_of(choice["message"].get("content") or "")
            if ruling := next((word for word in words(said) if word in ("yes", "no")), None):
                self._has_ruled = True
                return ruling == "yes"
        self._unclear += 1
        if self._unclear >= _PATIENCE and not self._has_ruled:
            raise KnowsvcError(
                f"The judge said neither Yes nor No {self._unclear} times, the last time {said[:60]!r}. "
                "Use a stronger one"
            )
        return None
