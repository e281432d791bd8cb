"""The direct pass: the caller's own request. Whole, streamed and logged replies all come out of it as chunks."""

import asyncio
from collections.abc import AsyncGenerator

from knowsvc.chat.chunks import TextChunk
from knowsvc.chat.draft import END_THINK, Draft
from knowsvc.chat.states import STATES
from knowsvc.common.threads import off_the_loop, size_of
from knowsvc.core import stored_rules
from knowsvc.core.endings import Endings
from knowsvc.core.prepared import PreparedRequest
from knowsvc.core.reading_ahead import ReadAhead
from knowsvc.core.unmarking import Unmarker
from knowsvc.engines.base import BEST_LOGPROBS, CANNOT_SCORE, TOP_LOGPROBS, VISIBLE_TOKENS, Engine
from knowsvc.errors import RequestError
from knowsvc.protocol import Json
from knowsvc.signals.reader import Reader
from knowsvc.text.marks import Stated


class DirectPass:
    """The direct pass of one request, while it runs."""

    def __init__(self, prepared: PreparedRequest) -> None:
        self._prepared = prepared
        self._engine = prepared.direct_engine
        self._whole: asyncio.Task[Json] | None = None
        self._stream: AsyncGenerator[Json | TextChunk] | None = None
        self._first: Json | TextChunk = {}

    async def start(self, ahead: ReadAhead | None) -> None:
        """A stream's start waits for the first chunk, so that the engine's refusal is still the request's."""
        if self._prepared.logged_reply is not None:
            self._whole = asyncio.create_task(self._scored(self._prepared.logged_reply))
            return
        engine, body = self._asking()
        if self._prepared.chat.streams:
            self._stream = ahead.listening(engine.stream(body)) if ahead else engine.stream(body)
            self._first = await anext(self._stream)
        else:
            self._whole = asyncio.create_task(
                engine.complete_aloud(body, ahead.hear) if ahead else engine.complete(body)
            )

    async def chunks(self) -> AsyncGenerator[Json | TextChunk]:
        unmarker = Unmarker() if self._prepared.marked and self._prepared.logged_reply is None else None
        if self._whole:
            whole = await self._whole
            yield await off_the_loop(size_of(whole), unmarker, whole) if unmarker else whole
            yield whole | {"choices": []}
            return
        assert self._stream is not None
        endings = Endings()
        sent: Json | TextChunk | None = self._first
        while sent is not None:
            if isinstance(sent, TextChunk):
                yield unmarker(sent.whole()) if unmarker else sent
            elif chunk := endings(sent):
                yield unmarker(chunk) if unmarker else chunk
            sent = await anext(self._stream, None)
        if self._prepared.chat.wants_usage and (last := endings.last_chunk()):
            yield last

    @property
    def has_ended(self) -> bool:
        return self._whole is not None and self._whole.done()

    async def aclose(self) -> None:
        if self._whole:
            self._whole.cancel()
        if self._stream:
            await self._stream.aclose()

    def new_draft(self) -> Draft:
        chat, template = self._prepared.chat, self._engine.model.template
        opens_thought = template.opens_thought(chat.body)
        # A calibration of the word rules was fitted with any thought's end taken for one.
        may_close = self._prepared.policy.by_word_rules
        if self._prepared.logged_reply is not None:
            # Whoever wrote a logged reply stated no confidence, like a reply that is cut off before its first.
            return Draft(may_close_thought=may_close or opens_thought, stated=Stated("", [], cut_off=True))
        if chat.is_free_text:
            return Draft(starts_in_reasoning=opens_thought, may_close_thought=may_close)
        return Draft(may_close_thought=may_close or opens_thought)

    async def complete(self, body: Json) -> Json:
        """A further completion from the same model."""
        completion = await self._engine.with_readout(None).complete(body)
        return await off_the_loop(size_of(completion), Unmarker(), completion) if self._prepared.marked else completion

    def _asking(self) -> tuple[Engine, Json]:
        """The caller's request, with what the signals need of its tokens. `delivery.cleaned` takes that out again."""
        chat = self._prepared.chat
        if self._prepared.policy.options.mode == "off":
            return self._engine, chat.body
        # vLLM hides the logprobs along with the reasoning.
        body = chat.body | {"include_reasoning": True} if chat.hides_reasoning else chat.body
        if not self._needs_entries() and (scoring := self._engine.with_scores()):
            return scoring, body
        return self._engine, body | {
            "logprobs": True,
            "top_logprobs": max(chat.top_logprobs or 0, self._top_logprobs()),
        }

    def _needs_entries(self) -> bool:
        """Whether anything reads more of a token than its text, its logprob and the best one."""
        prepared = self._prepared
        if prepared.chat.top_logprobs is not None or prepared.chat.body.get("use_beam_search"):
            return True
        return (
            prepared.marked
            or prepared.is_recorded
            or prepared.policy.by_word_rules
            or self._top_logprobs() > BEST_LOGPROBS
        )

    def _top_logprobs(self) -> int:
        policy = self._prepared.policy
        if not any(source.reads_answer for source in policy.sources):
            return 0
        if self._prepared.chat.grammar_choices and not (policy.by_word_rules and self._prepared.logged_reply):
            return VISIBLE_TOKENS
        return TOP_LOGPROBS if policy.reads_rivals or self._prepared.is_recorded else BEST_LOGPROBS

    async def _scored(self, reply: str) -> Json:
        policy = self._prepared.policy
        reply = text = await off_the_loop(len(reply), self._prepared.escaper.text, reply)
        choice: Json = {"index": 0, "message": {"role": "assistant", "content": reply}, "finish_reason": "stop"}
        if policy.by_word_rules and not policy.is_structured:
            text = await off_the_loop(len(reply), stored_rules.load().plain, reply)
        if not text:
            return {"choices": [choice]}
        body, template = self._prepared.chat.body, self._engine.model.template
        # A reply that holds no thought would otherwise be scored as the start of one.
        if END_THINK not in text and not body.get("continue_final_message"):
            body = template.without_thought(body, body)
        try:
            entries, states = await self._engine.score_reply(body, text, self._top_logprobs() or BEST_LOGPROBS)
        except RequestError as error:
            is_read = not policy.is_structured and any(source.name == Reader.name for source in policy.sources)
            if error.code != CANNOT_SCORE or not is_read:
                raise
            return {"choices": [choice]}  # The reader alone judges it.
        return {"choices": [choice | {"logprobs": {"content": entries}, STATES: states}]}
