"""A request as the tasks read it, and what every task does."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

from knowsvc.chat.draft import Draft
from knowsvc.chat.leaves import Leaf, call_leaves, json_leaves
from knowsvc.chat.request import ChatRequest, text_of
from knowsvc.claims.parts import Part
from knowsvc.common.threads import cached_property
from knowsvc.protocol import Json, TaskName
from knowsvc.tasks.layout import Layout, Passage, document_text
from knowsvc.text.words import Span

_TOOL = ("tool", "function")
_MARKUP = re.compile(r"[<\[{]")


@dataclass(frozen=True)
class Prompt:
    """What a request gives the model to read."""

    messages: Sequence[Json]
    documents: Sequence[Json] = ()
    # Those of a grammar that constrains the reply.
    choices: Sequence[str] = ()
    # Set where the reply is to be JSON.
    schema: Json | None = None
    # The tools on offer, and whether the caller has named the one to call.
    functions: Sequence[Json] = ()
    forces_tool: bool = False
    # The request has a list of documents. An empty one is a retrieval that found nothing.
    has_documents: bool = False

    @classmethod
    def of(cls, chat: ChatRequest) -> Self:
        return cls(
            chat.messages,
            chat.documents,
            chat.grammar_choices,
            chat.json_schema,
            chat.functions,
            chat.forces_tool,
            has_documents=isinstance(chat.body.get("documents"), list),
        )

    @cached_property
    def texts(self) -> list[str]:
        """The text of each message."""
        return [text_of(message) for message in self.messages]

    @property
    def last_turn(self) -> str:
        """All of the user's last message."""
        for message, text in zip(reversed(self.messages), reversed(self.texts), strict=True):
            if message["role"] == "user":
                return text
        return ""

    @property
    def results(self) -> list[int]:
        """The index of each message that is a tool's result."""
        return [at for at, message in enumerate(self.messages) if message["role"] in _TOOL]

    @property
    def has_retrieved(self) -> bool:
        """Whether it has documents or tools' results, even empty ones."""
        return self.has_documents or bool(self.documents) or bool(self.results)

    @cached_property
    def everything(self) -> tuple[Passage, ...]:
        """Each message but the assistant's own, and each document, as a passage."""
        passages = []
        for at, text in enumerate(self.texts):
            if self.messages[at]["role"] != "assistant":
                passages.append(Passage(at, None, 0, len(text), text))
        for at, text in enumerate(map(document_text, self.documents)):
            passages.append(Passage(None, at, 0, len(text), text))
        return tuple(passages)

    def is_called_by(self, draft: Draft) -> bool:
        """An engine hands over as text a call that is cut off, or that it cannot parse."""
        if draft.calls or not self.functions:
            return bool(draft.calls)
        if not (opening := _MARKUP.search(draft.answer)):
            return draft.cut_off and not draft.answer
        names = (str(function.get("name")) for function in self.functions)
        return (draft.cut_off and not opening.start()) or any(name in draft.answer[opening.end() :] for name in names)

    def leaves_of(self, draft: Draft) -> list[Leaf]:
        """Those of its calls, or else of its JSON. It raises `Malformed` where there are none to score."""
        if draft.calls or (self.schema is None and self.is_called_by(draft)):
            return call_leaves(draft, self.functions, forced=self.forces_tool)
        return json_leaves(draft, self.schema)


class Task:
    """A kind of request, with its own meaning of a right answer. Each claim has one, and its head weighs that claim."""

    name: ClassVar[TaskName]
    # Its claims are right only if the request's own text bears them out.
    reads_sources: ClassVar[bool] = False
    # It asks for one thing, such as an option or a sum. The sentences around that are claims of another task.
    has_result: ClassVar[bool] = False
    has_options: ClassVar[bool] = False
    is_calculation: ClassVar[bool] = False
    # It takes any request that no other task does.
    is_default: ClassVar[bool] = False
    # Its claims are the leaves of JSON or of calls.
    has_leaves: ClassVar[bool] = False
    # A grammar holds its answer, so what was fitted on free text does not hold for it.
    is_structured: ClassVar[bool] = False

    @property
    def key(self) -> str:
        """The name of its heads and its probe."""
        return self.name

    def result_span(self, layout: Layout, answer: str) -> Span | None:
        """Where the answer gives the one thing that this task asks for, if it asks for such a thing."""
        return None

    def working(self, layout: Layout, answer: str, parts: Sequence[Part]) -> set[Part]:
        """The parts that only lead to its result, and stand or fall with that."""
        return set()

    def grade_of_the_rest(self, correct: bool) -> bool | None:
        """What a fit takes a reply's other claims for, where a gold answer grades only one. None leaves them out."""
        return True if correct else None
