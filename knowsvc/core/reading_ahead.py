"""Have the reader read each claim while the next is written. The verdict then finds its readings done."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, suppress
from dataclasses import replace

import numpy as np

from knowsvc.chat.chunks import TextChunk
from knowsvc.chat.draft import Draft
from knowsvc.common.threads import off_the_loop
from knowsvc.core.following import Looks, ended_in
from knowsvc.core.outlining import outline
from knowsvc.core.prepared import PreparedRequest
from knowsvc.engines.encoders import Encoders, Pair, Rows
from knowsvc.errors import EngineError
from knowsvc.protocol import Json
from knowsvc.signals import reader
from knowsvc.signals.base import MOST_READ, Evidence

# It shortens a reply's wait, and adds work. Beside this many others, a request is read at its end, in one batch.
_MOST_AT_ONCE = 8
_running: set["ReadAhead"] = set()


class RememberingEncoders(Encoders):
    """The encoders of one request, whose reader reads each pair once."""

    def __init__(self, encoders: Encoders) -> None:
        self.reader = encoders.reader
        self._encoders = encoders
        self._rows: dict[Pair, Rows] = {}
        self._reading = asyncio.Lock()

    async def describe(self, texts: Sequence[str]) -> Rows:
        return await self._encoders.describe(texts)

    async def embed(self, texts: Sequence[str]) -> Rows:
        return await self._encoders.embed(texts)

    async def read(self, pairs: Sequence[Pair]) -> Rows:
        async with self._reading:
            if new := [pair for pair in dict.fromkeys(pairs) if pair not in self._rows]:
                self._rows.update(zip(new, await self._encoders.read(new), strict=True))
        return np.array([self._rows[pair] for pair in pairs])


def can_read_ahead(prepared: PreparedRequest) -> bool:
    """Only in prose from sources is it plain, before the reply's end, what the reader will be asked."""
    chat, policy = prepared.chat, prepared.policy
    if len(_running) >= _MOST_AT_ONCE or not any(source.name == reader.Reader.name for source in policy.sources):
        return False
    if len(chat.choices) > 1 or chat.body.get("use_beam_search") or prepared.logged_reply is not None:
        return False
    if chat.streams and policy.options.mode == "trim":  # That judges each claim at once anyway.
        return False
    return prepared.has_standalone_claims and not prepared.is_recorded


class ReadAhead:
    """The reading of one reply. Nothing depends on it: what it has not read, the verdict reads."""

    def __init__(self, prepared: PreparedRequest, encoders: RememberingEncoders, draft: Draft) -> None:
        self._prepared, self._encoders, self._draft = prepared, encoders, draft
        self._looks = Looks()
        self._unread: list[int] = []
        self._parts_read = 0
        self._task: asyncio.Task[None] | None = None
        _running.add(self)

    def close(self) -> None:
        _running.discard(self)
        if self._task:
            self._task.cancel()

    def hear(self, text: str) -> None:
        if self._parts_read >= MOST_READ:
            return
        self._draft.add_text(text)
        self._unread += self._looks.new_in(self._draft)
        if self._unread and (self._task is None or self._task.done()):
            self._task = asyncio.create_task(self._catch_up())

    async def listening(self, chunks: AsyncGenerator[Json | TextChunk]) -> AsyncGenerator[Json | TextChunk]:
        async with aclosing(chunks):
            async for chunk in chunks:
                if isinstance(chunk, TextChunk):
                    self.hear(chunk.content)
                elif chunk["choices"]:
                    self._draft.add(chunk["choices"][0])
                    self.hear("")
                yield chunk

    async def _catch_up(self) -> None:
        with suppress(EngineError):
            while self._unread:
                end, self._unread = self._unread[-1], []
                await self._read(self._draft.beginning(end))

    async def _read(self, draft: Draft) -> None:
        prepared, encoders = self._prepared, self._encoders
        _, parts = await off_the_loop(len(draft.answer), ended_in, prepared.prompt, draft.answer)
        if len(parts) <= self._parts_read:
            return
        self._parts_read = len(parts)
        evidence = Evidence(prepared.prompt, prepared.layout, prepared.policy.offer.main_task, draft)
        evidence = replace(evidence, given_outline=await outline(encoders, evidence, is_logged=False, ended=parts))
        if evidence.outline.kind == "claim":
            claims = await off_the_loop(draft.size, reader.claims_to_read, evidence)
            await encoders.entail([each.pair for each in await reader.excerpts_for(encoders, evidence, claims)])
