"""A request as the tasks read it, and what every task does."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

from knowsvc.chat.draft import Draft
from knowsvc.chat.passages import Passage, Reading, document_text
from knowsvc.chat.request import ChatRequest, text_of
from knowsvc.common.threads import cached_property
from knowsvc.protocol import Json, TaskName
from knowsvc.text.evidence import Index
from knowsvc.text.words import Span

_SYSTEM = ("system", "developer")
_TOOL = ("tool", "function")
_MARKUP = re.compile(r"[<\[{]")


@dataclass(frozen=True)
class Prompt:
    """What a request gives the model to read. Each part is worked out when it is first needed."""

    messages: Sequence[Json]
    documents: Sequence[Json] = ()
    # Those of a grammar that constrains the reply.
    choices: Sequence[str] = ()
    # Set where the reply is to be JSON.
    schema: Json | None = None
    # The tools on offer, and whether the caller has named the one to call.
    functions: Sequence[Json] = ()
    forces_tool: bool = False

    @classmethod
    def of(cls, chat: ChatRequest) -> Self:
        structure = chat.grammar_choices, chat.json_schema, chat.functions, chat.forces_tool
        return cls(chat.messages, chat.documents, *structure)

    @cached_property
    def question(self) -> str:
        """What the user last asks, without the passages. If that turn is all passage, the one before it asks."""
        if self._last is None:
            return ""
        earlier = (Reading(self.texts[at], from_user=True).rest for at in reversed(self._users[:-1]))
        return self._last.rest or next(filter(None, earlier), "")

    @property
    def last_turn(self) -> str:
        """All of the user's last message."""
        return self.texts[self._users[-1]] if self._users else ""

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

    def is_called_by(self, draft: Draft) -> bool:
        """An engine hands over as text a call that is cut off, or that it cannot parse."""
        if draft.calls or not self.functions:
            return bool(draft.calls)
        if not (opening := _MARKUP.search(draft.answer)):
            return draft.cut_off and not draft.answer
        names = (str(function.get("name")) for function in self.functions)
        return (draft.cut_off and not opening.start()) or any(name in draft.answer[opening.end() :] for name in names)

    @cached_property
    def texts(self) -> list[str]:
        """The text of each message."""
        return [text_of(message) for message in self.messages]

    @cached_property
    def _users(self) -> list[int]:
        return [at for at, message in enumerate(self.messages) if message["role"] == "user"]

    @cached_property
    def _last(self) -> Reading | None:
        return Reading(self.texts[self._users[-1]], from_user=True) if self._users else None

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
        if self._last and at == self._users[-1]:
            return self._last.passages
        return Reading(text, from_user=True, question=self.question).passages


class Task(ABC):
    """A kind of request, with its own meaning of a right answer."""

    name: TaskName

    @abstractmethod
    def recognises(self, prompt: Prompt) -> bool: ...

    def claims(
        self, prompt: Prompt, answer: str, scored: Sequence[Span], is_supported: Callable[[Span], bool]
    ) -> list[list[Span]]:
        """Of the parts to score, the spans that are scored together. The answer is as sure as the weakest group."""
        result = self.result_span(prompt, answer)
        return [[result] if result else list(scored)]

    def result_span(self, prompt: Prompt, answer: str) -> Span | None:
        """Where the answer gives the one thing that this task asks for, if it asks for such a thing."""
        return None
