"""The direct pass. Where the release states its confidence, the markup ends here, in every mode."""

from collections import defaultdict
from collections.abc import AsyncGenerator
from contextlib import aclosing

from knowsvc.chat.draft import MARKS, token_text
from knowsvc.engines.base import Engine
from knowsvc.protocol import Json
from knowsvc.text.marks import MarkFilter


class DirectPass:
    """With `marked`, each choice that has logprobs ends with its marks, under `MARKS`, for the verdict to read."""

    def __init__(self, engine: Engine, *, marked: bool) -> None:
        self.engine = engine
        self.marked = marked

    async def complete(self, request: Json) -> Json:
        completion = await self.engine.complete(request)
        if not self.marked:
            return completion
        return completion | {"choices": [_Unmarking()(choice) for choice in completion["choices"]]}

    def stream(self, request: Json) -> AsyncGenerator[Json]:
        return _unmarked(self.engine.stream(request)) if self.marked else self.engine.stream(request)


async def _unmarked(chunks: AsyncGenerator[Json]) -> AsyncGenerator[Json]:
    choices: dict[int, _Unmarking] = defaultdict(_Unmarking)
    async with aclosing(chunks):
        async for chunk in chunks:
            yield chunk | {"choices": [choices[choice["index"]](choice) for choice in chunk["choices"]]}


class _Unmarking:
    """One choice. Its logprobs spell the marks too, and so do its token ids."""

    def __init__(self) -> None:
        self._content, self._tokens = MarkFilter(), MarkFilter()
        self._others: dict[object, MarkFilter] = defaultdict(MarkFilter)
        self._entries: list[Json] = []

    def __call__(self, choice: Json) -> Json:
        part, finish = "message" if "message" in choice else "delta", choice.get("finish_reason")
        ending = {"last": finish is not None, "cut_off": finish == "length"}
        said = dict(choice.get(part) or {})
        for name in ("content", "reasoning", "reasoning_content"):
            marks = self._content if name == "content" else self._others[name]
            if (text := "".join(marks.feed([said.get(name) or ""], **ending))) or said.get(name):
                said[name] = text
        for number, call in enumerate(said.get("tool_calls") or ()):
            # Arguments are JSON, which ends in a brace: nothing of them is still held when the choice ends.
            if (function := call.get("function") or {}).get("arguments"):
                marks = self._others[call.get("index", number)]
                function["arguments"] = "".join(marks.feed([function["arguments"]], **ending))

        entries = (choice.get("logprobs") or {}).get("content") or []
        self._entries += entries
        texts = self._tokens.feed([token_text(entry) for entry in entries], **ending)
        kept = [
            entry if text == token_text(entry) else entry | {"token": text, "bytes": list(text.encode())}
            for entry, text in zip(self._entries, texts, strict=False)
            if text or not token_text(entry)
        ]
        del self._entries[: len(texts)]
        choice = {name: value for name, value in choice.items() if name != "token_ids"} | {part: said}
        if choice.get("logprobs") or kept:
            choice["logprobs"] = {"content": kept}
        return choice | {MARKS: self._content.marks} if finish else choice
