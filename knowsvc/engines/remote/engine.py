"""The `Engine` seam over HTTP. vLLM gives the same signals as in its own process; any other server, its top tokens."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Collection, Iterator, Sequence
from contextlib import aclosing, contextmanager
from dataclasses import replace
from typing import Self

from knowsvc.chat.draft import PROMPT_TRUNCATED
from knowsvc.chat.prompts import NO_THINKING
from knowsvc.chat.request import ChatRequest
from knowsvc.chat.template import ChatTemplate
from knowsvc.common import telemetry
from knowsvc.common.identity import ModelIdentity, digest
from knowsvc.common.threads import off_the_loop, size_of
from knowsvc.engines.base import (
    HELLO,
    ONE_TOKEN,
    VISIBLE_TOKENS,
    Engine,
    NextToken,
    ScoredReply,
    ServedModel,
    group_logprob,
)
from knowsvc.engines.describe import describe
from knowsvc.engines.hub import load_tokenizer
from knowsvc.engines.remote import truncation
from knowsvc.engines.remote.fingerprints import Fingerprints
from knowsvc.engines.remote.replies import failed
from knowsvc.engines.remote.upstream import Upstream
from knowsvc.engines.vllm import dialect
from knowsvc.engines.vllm.options import for_vllm
from knowsvc.errors import EngineError, KnowsvcError, PromptTooLongError, RequestError
from knowsvc.protocol import Json
from knowsvc.settings import Settings

logger = logging.getLogger(__name__)

_NO_STATES = "An upstream server gives no hidden states: serve the model with --engine vllm to get them."


class _WholeTextTokenizer:
    """A stand-in for a tokenizer: any text is one token, and has the same id each time."""

    def encode(self, text: str, *, add_special_tokens: bool = False) -> list[int]:
        return [int(digest(text), 16)]


class RemoteEngine(Engine):
    def __init__(self, upstream: Upstream, model: ServedModel, *, is_vllm: bool) -> None:
        self.upstream = upstream
        self.model = model.without_states(_NO_STATES)
        self._is_vllm = is_vllm
        self._score_next = dialect.NextScorer()
        self._counts_streams = True
        self._fingerprints = Fingerprints()

    @classmethod
    async def connect(cls, settings: Settings) -> Self:
        """Find out what the upstream serves, and what it can do."""
        if settings.upstream is None:
            raise KnowsvcError("--engine remote needs --upstream URL")
        upstream = Upstream(settings.upstream, settings)
        card = _served_card(await upstream.models(), settings.model if "model" in settings.model_fields_set else None)
        model = await asyncio.to_thread(_describe_from_files, card) if card.get("owned_by") == "vllm" else None
        engine = cls(upstream, model or _describe_by_name(card["id"]), is_vllm=model is not None)
        template = replace(engine.model.template, takes_options=await dialect.takes_template_options(engine.complete))
        engine.model = replace(engine.model, template=await engine._with_defaults(template))
        engine._counts_streams = engine._is_vllm or await engine._takes_stream_options()
        return engine

    async def check_health(self) -> None:
        try:
            await self.upstream.models()
        except KnowsvcError as error:
            raise EngineError(str(error), status=503) from error

    async def complete(self, request: Json) -> Json:
        reply = await self.upstream.complete(self._outgoing(request))
        self._note_fingerprint(request, reply)
        telemetry.count_pass_tokens(reply.get("usage") or {})
        return truncation.marked(reply) if truncation.is_truncated(reply, await self._fewest_tokens(request)) else reply

    async def stream(self, request: Json) -> AsyncGenerator[Json]:
        if self._counts_streams and (fewest := await self._fewest_tokens(request)):
            counted = request | {"stream_options": request.get("stream_options", {}) | {"include_usage": True}}
            chunks = truncation.checked(self._stream(counted), fewest, with_usage=ChatRequest(request).wants_usage)
        else:
            chunks = self._stream(request)
        async with aclosing(chunks):
            async for chunk in chunks:
                yield chunk

    async def may_shorten(self, request: Json) -> bool:
        return bool(await self._fewest_tokens(request))

    async def _fewest_tokens(self, request: Json) -> int:
        """vLLM refuses a prompt that is too long, where other servers may shorten it."""
        if self._is_vllm:
            return 0
        return await off_the_loop(size_of(request["messages"]), truncation.fewest_tokens, request)

    async def _stream(self, request: Json) -> AsyncGenerator[Json]:
        async with aclosing(self.upstream.stream(self._outgoing(request))) as chunks:
            try:
                first = await anext(chunks)
                self._note_fingerprint(request, first)
                yield first
            except RequestError:
                if self._is_vllm or not (request.get("tools") and request.get("logprobs")):
                    raise
                # llama.cpp gives logprobs beside tools only in a whole reply.
                whole = {name: value for name, value in request.items() if name not in ("stream", "stream_options")}
                for chunk in _as_chunks(await self.complete(whole), ChatRequest(request).wants_usage):
                    yield chunk
            async for chunk in chunks:
                self._note_fingerprint(request, chunk)
                yield chunk

    def _note_fingerprint(self, request: Json, reply: Json) -> None:
        if request.get("model") in (None, *self.model.names):
            self._fingerprints.note(reply.get("system_fingerprint"))

    async def score_next(self, request: Json, groups: Sequence[Collection[int]]) -> NextToken:
        if self._is_vllm:
            with _reading("top logprobs"):
                return NextToken(await self._score_next(self.complete, request, groups))
        reply = await self.complete(request | ONE_TOKEN | {"logprobs": True, "top_logprobs": VISIBLE_TOKENS})
        if reply["choices"][0].get(PROMPT_TRUNCATED):
            raise PromptTooLongError("The upstream server dropped part of the prompt")
        with _reading("top logprobs"):
            top = reply["choices"][0]["logprobs"]["content"][0]["top_logprobs"]
            logprobs = {_WholeTextTokenizer().encode(each["token"])[0]: each["logprob"] for each in reversed(top)}
            # A word that is not among the top is no likelier than the last that is.
            unseen = min(logprobs.values())
        scores = [unseen if logprobs.keys().isdisjoint(group) else group_logprob(logprobs, group) for group in groups]
        return NextToken(scores)

    async def score_reply(self, request: Json, reply: str, top_logprobs: int) -> ScoredReply:
        if not self._is_vllm:
            return await super().score_reply(request, reply, top_logprobs)
        with _reading("logprobs of the prompt"):
            return ScoredReply(await dialect.score_reply(self.complete, request, reply, top_logprobs))

    async def _takes_stream_options(self) -> bool:
        try:
            async for _ in self._stream(HELLO | {"stream": True, "stream_options": {"include_usage": True}}):
                pass
        except KnowsvcError:
            logger.warning("The upstream counts no tokens in a stream, so a shortened prompt goes unnoticed there")
            return False
        return True

    async def _with_defaults(self, template: ChatTemplate) -> ChatTemplate:
        """The upstream may have been started with thinking turned on or off. The prompt that it renders tells."""
        if not template.reasons:
            return template
        rendered = (await self.complete(HELLO | {"return_token_ids": True})).get("prompt_token_ids")
        for defaults in ({}, NO_THINKING, dict.fromkeys(NO_THINKING, True)):
            prompt = template.render(HELLO["messages"], defaults)
            if self.model.tokenizer.encode(prompt, add_special_tokens=False) == rendered:
                return replace(template, defaults=defaults)
        return template

    def _outgoing(self, request: Json) -> Json:
        return {"model": self.model.names[0], **for_vllm(self.model.template.accepted(request))}


@contextmanager
def _reading(what: str) -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError):
        raise failed(f"The upstream server gave no {what}").without_retry() from None


def _as_chunks(completion: Json, with_usage: bool) -> Iterator[Json]:
    for choice in completion["choices"]:
        delta = choice.pop("message")
        if calls := delta.get("tool_calls"):
            delta["tool_calls"] = [{"index": index, **call} for index, call in enumerate(calls)]
        yield {"choices": [choice | {"delta": delta}]}
    if with_usage:
        yield {"choices": [], "usage": completion.get("usage")}


def _served_card(cards: list[Json], wanted: str | None) -> Json:
    for card in cards:
        if wanted is None or wanted in (card["id"], card.get("root")):
            return card
    served = ", ".join(card["id"] for card in cards[:10]) or "nothing"
    raise EngineError(f"The upstream server does not serve {wanted or 'a model'}: it has {served}")


def _describe_from_files(card: Json) -> ServedModel | None:
    """The tokenizer and the template, from where vLLM says that it loaded the model. No weights are fetched."""
    source = card.get("root") or card["id"]
    try:
        model = describe(source, load_tokenizer(source), names=(card["id"],), quantization=None, dtype="unknown")
        return replace(model, context_length=card.get("max_model_len"))
    except EngineError as error:
        logger.warning("%s. Without its tokenizer, the meta pass reads only the top tokens", error)
        return None


def _describe_by_name(name: str) -> ServedModel:
    identity = ModelIdentity(
        name=name, revision=None, weights=digest(f"remote {name}"), quantization=None, chat_template=""
    )
    return ServedModel((name,), identity, _WholeTextTokenizer(), frozenset(), dtype="unknown", folder=None)
