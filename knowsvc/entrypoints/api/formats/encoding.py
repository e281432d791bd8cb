"""What the formats share on their way back: the pipeline's events as parts, each opened, filled and closed."""

import secrets
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Literal

from knowsvc.chat.draft import is_cut_off, message_field
from knowsvc.chat.request import ChatRequest, text_of, usage
from knowsvc.core.events import Delta, Event, Started, Usage, Verdict, Withheld
from knowsvc.entrypoints.api.formats.translation import Translation
from knowsvc.entrypoints.api.http import as_knowsvc_error
from knowsvc.errors import KnowsvcError
from knowsvc.protocol import Json, Knowledge

Kind = Literal["reasoning", "text", "refusal", "call", "free_text_call"]


@dataclass
class OutputPart:
    """A stretch of one kind in a reply. A call's text is its arguments, or a free-text tool's input."""

    kind: Kind
    index: int = 0
    key: str = field(default_factory=lambda: secrets.token_hex(16))
    pieces: list[str] = field(default_factory=list)
    logprobs: list[Json] = field(default_factory=list)
    call_id: str = ""
    name: str = ""
    namespace: str | None = None
    is_whole: bool = False

    @property
    def text(self) -> str:
        return "".join(self.pieces)


class Encoder(ABC):
    """One reply in a format of parts. The whole reply and the stream come from the same steps, so they agree."""

    started: Started

    def __init__(self, translation: Translation, chat: ChatRequest) -> None:
        self.sent = translation.sent
        self.parts: list[OutputPart] = []
        # The choice's last piece, which says why it ended.
        self.ending: Json = {}
        self.usage = usage(0, 0)
        # `{"knowledge": ...}`, once there is a verdict.
        self.verdict: Json = {}
        self._conversation = translation.conversation
        self._asks_for_json = chat.asks_for_json
        self._calls: dict[int, OutputPart] = {}

    @abstractmethod
    def reply(self) -> Json:
        """The whole reply, once the events have ended."""

    @abstractmethod
    def on_start(self) -> Iterator[Json]: ...

    @abstractmethod
    def on_open(self, part: OutputPart) -> Iterator[Json]: ...

    @abstractmethod
    def on_text(self, part: OutputPart, text: str, logprobs: list[Json]) -> Iterator[Json]: ...

    @abstractmethod
    def on_close(self, part: OutputPart) -> Iterator[Json]: ...

    @abstractmethod
    def on_end(self) -> Iterator[Json]: ...

    @abstractmethod
    def on_failure(self, error: KnowsvcError) -> Iterator[Json]: ...

    def as_offered(self, call: OutputPart) -> OutputPart:
        """The call to a function of the chat request, as one to the caller's own tool."""
        return call

    @property
    def is_cut_off(self) -> bool:
        return is_cut_off(self.ending)

    def counted(self, group: str, name: str) -> int:
        """One of the token counts that only some engines give."""
        return int((self.usage.get(group) or {}).get(name) or 0)

    async def whole(self, events: AsyncGenerator[Event]) -> Json:
        async with aclosing(self._encoded(events)) as encoded:
            async for _ in encoded:
                pass
        return self.reply()

    async def stream(self, events: AsyncGenerator[Event]) -> AsyncGenerator[Json | None]:
        """`None` comes first, once the engine has taken the request: from there on the response is a 200."""
        async with aclosing(self._encoded(events)) as encoded:
            first = await anext(encoded)
            yield None
            yield first
            try:
                async for each in encoded:
                    yield each
            except Exception as error:
                for each in self.on_failure(as_knowsvc_error(error)):
                    yield each

    async def _encoded(self, events: AsyncGenerator[Event]) -> AsyncGenerator[Json]:
        async with aclosing(events):
            async for event in events:
                for each in self._encode(event):
                    yield each
        for each in self._finish():
            yield each

    def _encode(self, event: Event) -> Iterator[Json]:
        match event:
            case Delta() if event.encoded:
                yield from self._add("text", event.choice["delta"]["content"], [])
            case Started():
                self.started = event
                yield from self.on_start()
            case Delta():
                yield from self._add_choice(event.choice)
            case Verdict():
                yield from self._add_choice(event.last.choice)
                self._keep(event.knowledge)
            case Withheld():
                # A caller that asked for JSON would fail to parse the message as text.
                yield from self._add("refusal" if self._asks_for_json else "text", event.message, [])
                yield from self._add_choice(
                    {"delta": {"tool_calls": event.calls}, "finish_reason": event.finish_reason}
                )
                self._keep(event.knowledge)
            case Usage():
                self.usage = self.usage | (event.chunk.get("usage") or {})

    def _add_choice(self, choice: Json) -> Iterator[Json]:
        said = choice.get(message_field(choice)) or {}
        yield from self._add("reasoning", said.get("reasoning") or said.get("reasoning_content") or "", [])
        yield from self._add("text", said.get("content") or "", (choice.get("logprobs") or {}).get("content") or [])
        yield from self._add("refusal", said.get("refusal") or "", [])
        for number, piece in enumerate(said.get("tool_calls") or ()):
            call = self._calls.setdefault(piece.get("index", number), OutputPart("call"))
            function = piece.get("function") or {}
            call.call_id = piece.get("id") or call.call_id or f"call_{call.key}"
            call.name = function.get("name") or call.name
            call.pieces.append(function.get("arguments") or "")
        if choice.get("finish_reason"):
            self.ending = choice

    def _add(self, kind: Kind, text: str, logprobs: list[Json]) -> Iterator[Json]:
        goes_on = bool(self.parts) and self.parts[-1].kind == kind
        if text and not goes_on:
            yield from self._begin(OutputPart(kind))
        if text or (logprobs and goes_on):
            part = self.parts[-1]
            part.pieces.append(text)
            part.logprobs += logprobs
            yield from self.on_text(part, text, logprobs)

    def _begin(self, part: OutputPart) -> Iterator[Json]:
        yield from self._close_last(is_whole=True)
        part.index = len(self.parts)
        self.parts.append(part)
        yield from self.on_open(part)

    def _finish(self) -> Iterator[Json]:
        """Calls come last and whole. An engine may mix their pieces, and these formats have one part open at a time."""
        for call in map(self.as_offered, self._calls.values()):
            yield from self._begin(call)
            yield from self.on_text(call, call.text, [])
        yield from self._close_last(is_whole=not self.is_cut_off)
        yield from self.on_end()

    def _close_last(self, *, is_whole: bool) -> Iterator[Json]:
        if self.parts:
            self.parts[-1].is_whole = is_whole
            yield from self.on_close(self.parts[-1])

    def _keep(self, knowledge: Knowledge) -> None:
        """A sentence's support points into the chat messages, which the caller never saw. So it gets its text."""
        self.verdict = {"knowledge": knowledge.model_dump()}
        for sentence in self.verdict["knowledge"].get("sentences") or ():
            if (support := sentence["support"]) and (index := support.get("message")) is not None:
                text = text_of(self._conversation.messages[index])[support["start"] : support["end"]]
                support |= {"message": self._conversation.origins[index], "text": text}
