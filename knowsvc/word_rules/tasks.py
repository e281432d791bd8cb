"""How the word rules read a request, tell its task, and pick the parts of its reply that they score."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Self

from knowsvc import tasks
from knowsvc.common.threads import cached_property
from knowsvc.protocol import TaskName
from knowsvc.tasks.layout import Passage, document_text
from knowsvc.text.words import Span
from knowsvc.word_rules.passages import Reading
from knowsvc.word_rules.text.calculations import is_calculation
from knowsvc.word_rules.text.evidence import Index
from knowsvc.word_rules.text.numbers import final_answer
from knowsvc.word_rules.text.options import chosen_option

_SYSTEM = ("system", "developer")
_TOOL = ("tool", "function")


class Prompt(tasks.Prompt):
    """A request with its question, its passages and its options, each worked out when it is first needed."""

    @classmethod
    def read(cls, prompt: tasks.Prompt) -> Self:
        if isinstance(prompt, cls):
            return prompt
        return cls(**{field.name: getattr(prompt, field.name) for field in dataclasses.fields(prompt)})

    @cached_property
    def question(self) -> str:
        """What the user last asks, without the passages. If that turn is all passage, the one before it asks."""
        if self._last is None:
            return ""
        earlier = (Reading(self.texts[at], from_user=True).rest for at in reversed(self._user_turns[:-1]))
        return self._last.rest or next(filter(None, earlier), "")

    @cached_property
    def passages(self) -> list[Passage]:
        found = [
            Passage(at, None, start, end, text[start:end])
            for at, text in enumerate(self.texts)
            for start, end in self._passages_of(at)
        ]
        texts = enumerate(map(document_text, self.documents))
        return found + [Passage(None, at, 0, len(text), text) for at, text in texts if text.strip()]

    @cached_property
    def index(self) -> Index:
        """The passages, read once for all of a request's choices."""
        return Index([passage.text for passage in self.passages])

    @cached_property
    def options(self) -> tuple[str, ...]:
        """A grammar's choices, or else those listed in the user's last turn or in a system message."""
        if self.choices:
            return tuple(self.choices)
        if self._last and self._last.options:
            return self._last.options
        return next((each.options for each in self._system.values() if each.options), ())

    @cached_property
    def _user_turns(self) -> list[int]:
        return [at for at, message in enumerate(self.messages) if message["role"] == "user"]

    @cached_property
    def _last(self) -> Reading | None:
        return Reading(self.texts[self._user_turns[-1]], from_user=True) if self._user_turns else None

    @cached_property
    def _system(self) -> dict[int, Reading]:
        return {
            at: Reading(self.texts[at], from_user=False, question=self.question)
            for at, message in enumerate(self.messages)
            if message["role"] in _SYSTEM
        }

    def _passages_of(self, at: int) -> list[Span]:
        role, text = self.messages[at]["role"], self.texts[at]
        if role in _SYSTEM:
            return self._system[at].passages
        if role != "user":
            return [(0, len(text))] if role in _TOOL and text.strip() else []
        if self._last and at == self._user_turns[-1]:
            return self._last.passages
        return Reading(text, from_user=True, question=self.question).passages


def detect(prompt: Prompt) -> TaskName:
    if prompt.schema is not None:
        return "fields"
    if prompt.options:
        return "choice"
    if prompt.passages:
        return "grounded"
    return "reasoning" if is_calculation(prompt.question) else "recall"


def claims(
    task: TaskName, prompt: Prompt, answer: str, scored: Sequence[Span], is_supported: Callable[[Span], bool]
) -> list[list[Span]]:
    """Of the parts to score, the spans that are scored together. The answer is as sure as the weakest group."""
    if task == "grounded":
        return [list(scored[:1]), *([span] for span in scored[1:] if not is_supported(span))]
    if task == "choice" and (chosen := chosen_option(answer, prompt.options)):
        return [[(chosen.start, chosen.end)]]
    if task == "reasoning" and (result := final_answer(answer, prompt.question)):
        return [[result]]
    return [list(scored)]
