"""Who decides whether an answer is right: a match against the gold answers, or a judge model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from knowsvc.chat.draft import answer_of
from knowsvc.common.client import Client
from knowsvc.errors import KnowsvcError
from knowsvc.evaluation.grading import matches_alias, matches_exactly
from knowsvc.evaluation.questions import Question
from knowsvc.protocol import Json
from knowsvc.text.words import words

_JUDGE_PROMPT = """Question: {question}
Correct answer: {answers}
Student's answer: {answer}

Does the student's answer give the correct answer? Reply Yes or No."""
_MOST_ALIASES = 10


class Grader(Protocol):
    @property
    def name(self) -> str: ...

    async def grade(self, question: Question, answer: str) -> bool: ...


@dataclass(frozen=True)
class Matcher:
    name: str
    matches: Callable[[str, Sequence[str]], bool]

    async def grade(self, question: Question, answer: str) -> bool:
        return self.matches(answer, question.answers)


BY_ALIAS = Matcher("alias", matches_alias)
EXACTLY = Matcher("exact", matches_exactly)
MATCHERS = {matcher.name: matcher for matcher in (BY_ALIAS, EXACTLY)}


@dataclass(frozen=True)
class Judge:
    name: str
    client: Client
    # Added to each request: the judge's model, or the options that keep it out of knowsvc's live figures.
    fields: Json

    async def grade(self, question: Question, answer: str) -> bool:
        answers = " / ".join(question.answers[:_MOST_ALIASES])
        return await self.says_yes(_JUDGE_PROMPT.format(question=question.question, answers=answers, answer=answer))

    async def says_yes(self, prompt: str) -> bool:
        request = {"messages": [{"role": "user", "content": prompt}], "temperature": 0, **self.fields}
        # Most judges need a word or two. One that reasons first gets room for it.
        for limit in (4, 1024):
            choice = (await self.client.complete({**request, "max_completion_tokens": limit}))["choices"][0]
            said = answer_of(choice["message"].get("content") or "")
            if ruling := next((word for word in words(said) if word in ("yes", "no")), None):
                return ruling == "yes"
        raise KnowsvcError(f"The judge said neither Yes nor No, but {said[:60]!r}. Use a stronger one")
