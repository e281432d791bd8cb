"""The `Engine` seam inside vLLM's API server."""

import asyncio
import copy
import functools
import secrets
from collections.abc import AsyncGenerator, Collection, Sequence
from contextlib import aclosing, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from pydantic_core import from_json
from vllm import SamplingParams

from knowsvc.chat.states import RAW, STATES, Readout, States
from knowsvc.engines.base import HELLO, VISIBLE_TOKENS, Adapter, Engine, NextToken, ScoredReply, TrainingRoom
from knowsvc.engines.describe import describe
from knowsvc.engines.hub import has_chat_template, no_chat_template
from knowsvc.engines.vllm import dialect, states
from knowsvc.engines.vllm.adapters import Adapters, HiddenAdapter
from knowsvc.engines.vllm.compat import prefixes, weights
from knowsvc.engines.vllm.compat.chat import ChatHandler, translated
from knowsvc.engines.vllm.compat.logprobs import in_openai_form
from knowsvc.engines.vllm.launch import RELEASE_SLOTS, SCHEDULER
from knowsvc.engines.vllm.options import for_vllm
from knowsvc.errors import EngineError, KnowsvcError, RequestError
from knowsvc.protocol import Json
from knowsvc.settings import Settings

_CPU_TRAINING_REQUESTS = 64
# A reply may take a few more tokens after its prompt than on its own.
_SPARE_TOKENS = 8


class VllmEngine(Engine):
    """The engine of the vLLM server that hosts knowsvc. `connect` makes one."""

    def __init__(self, client: Any, chat: ChatHandler) -> None:
        config, tokenizer = client.model_config, chat.tokenizer
        if config.logprobs_mode != "raw_logprobs":
            raise EngineError(f"Verdicts need raw logprobs: leave out --logprobs-mode {config.logprobs_mode}")
        if 0 <= config.max_logprobs <= VISIBLE_TOKENS:
            raise EngineError(f"Verdicts need more top logprobs: set --max-logprobs above {VISIBLE_TOKENS}")
        if not (chat.template or has_chat_template(tokenizer) or config.is_multimodal_model):
            raise no_chat_template(config.model)
        self._client = client
        self._chat = chat
        self._adapters = Adapters(client, chat)
        self._adapter: HiddenAdapter | None = None
        self._priority = 0
        self._score_next = dialect.NextScorer()
        self.model = describe(
            config.model,
            tokenizer,
            names=chat.model_names,
            quantization=config.quantization,
            dtype=config.dtype,
            revision=config.revision,
            chat_template=chat.template,
            cache_dir=client.vllm_config.load_config.download_dir,
        )
        self.model = replace(self.model, context_length=config.max_model_len)
        self._readouts = states.Readouts(client)
        self._readout: Readout | None = None

    @classmethod
    async def connect(cls, client: Any, app_state: Any, settings: Settings) -> Self:
        """The engine has hidden states only if a first request has given some."""
        engine, config = cls(client, ChatHandler(app_state)), client.model_config
        takes_options = await dialect.takes_template_options(engine.complete)
        engine.model = replace(
            engine.model,
            template=replace(
                engine.model.template, defaults=engine._chat.template_defaults, takes_options=takes_options
            ),
            caches_prefixes=client.vllm_config.cache_config.enable_prefix_caching,
            prefix_unit=prefixes.shared_unit(client.vllm_config.cache_config),
        )
        if (reason := await states.why_unavailable(client, wanted=settings.hidden_states)) is None:
            engine.model = engine.model.with_states(config.hf_text_config.num_hidden_layers, config.get_hidden_size())
            reason = None if await engine._gives_states() else states.UNSUPPORTED_VLLM
        if reason:
            engine.model = engine.model.without_states(reason)
        return engine

    def with_adapter(self, adapter: Adapter, *, training: bool = False) -> Self:
        view = copy.copy(self)
        view._adapter, view._priority = adapter, int(training)
        return view

    def with_readout(self, readout: Readout | None) -> Self:
        if not self.model.has_states:
            return self
        view = copy.copy(self)
        view._readout = readout
        return view

    def training_room(self) -> TrainingRoom:
        config = self._client.vllm_config
        scheduling, slots = config.scheduler_config, config.lora_config.max_loras if config.lora_config else 0
        if (scheduling.scheduler_cls, scheduling.policy) != (SCHEDULER, "priority") or slots <= RELEASE_SLOTS:
            message = "To train on vLLM's own copy of the model, start it with `knowsvc serve --adapters all`"
            raise RequestError(message, code="cannot_train")
        # Each request is two passes, so this leaves half of the batch's places to live ones.
        most = _CPU_TRAINING_REQUESTS if config.device_config.device_type == "cpu" else scheduling.max_num_seqs
        return TrainingRoom(slots - RELEASE_SLOTS, max(1, min(most, scheduling.max_num_seqs // 4)))

    async def check_health(self) -> None:
        try:
            await self._client.check_health()
        except Exception as error:
            raise EngineError(f"vLLM's engine is down: {error}", status=503) from error

    async def complete(self, request: Json) -> Json:
        if (fetcher := await self._fetcher(request)) is None:
            return await self._complete(request)
        with fetcher:
            return await _with_states(await self._complete(_counted(request), fetcher), request, fetcher)

    async def stream(self, request: Json) -> AsyncGenerator[Json]:
        fetcher = await self._fetcher(request)
        with fetcher or nullcontext():
            async with aclosing(await self._create(_counted(request) if fetcher else request, fetcher)) as events:
                async for event in events:
                    if (data := event.removeprefix("data: ")).startswith("{"):
                        chunk = from_json(data)
                        if "error" in chunk:
                            raise translated(chunk["error"])
                        chunk = in_openai_form(chunk)
                        yield await _with_states(chunk, request, fetcher) if fetcher else chunk

    async def score_next(self, request: Json, groups: Sequence[Collection[int]]) -> NextToken:
        read: list[States | None] = []

        async def complete(scoring: Json) -> Json:
            """A second request has the same prompt, so only the first reads its state."""
            completion = await (self._complete if read else self.complete)(scoring)
            read.append(completion["choices"][0].get(STATES))
            return completion

        logprobs = await self._score_next(complete, request, groups)
        return NextToken(logprobs, read[0])

    async def score_reply(self, request: Json, reply: str, top_logprobs: int) -> ScoredReply:
        if self._readout is None:
            return ScoredReply(await dialect.score_reply(self._complete, request, reply, top_logprobs))
        tokens = await asyncio.to_thread(self.model.tokenizer.encode, reply, add_special_tokens=False)
        sent = await self._readouts.send(self._readout, self.model)
        with states.Fetcher(self._client, sent, lookback=len(tokens) + _SPARE_TOKENS) as fetcher:
            complete = functools.partial(self._complete, fetcher=fetcher)
            entries = await dialect.score_reply(complete, request, reply, top_logprobs)
            return ScoredReply(entries, await fetcher.last_of_prompt(len(entries) + 1))

    async def score_tokens(self, tokens: list[int]) -> list[float]:
        outputs = self._client.generate(
            {"type": "token", "prompt_token_ids": tokens},
            SamplingParams(max_tokens=1, temperature=0, prompt_logprobs=1),
            f"knowsvc-{secrets.token_hex(8)}",
            lora_request=self._adapter and self._adapter.request,
            priority=self._priority,
        )
        scored = [output async for output in outputs][-1].prompt_logprobs
        return [top[token].logprob for token, top in zip(tokens[1:], scored[1:], strict=True)]

    async def load_adapter(self, folder: Path) -> Adapter:
        return await self._adapters.load(folder)

    async def unload_adapter(self, adapter: Adapter) -> None:
        await self._adapters.unload(adapter)

    async def load_weights(self, folder: Path) -> None:
        await self._client.pause_generation(mode="wait", clear_cache=True)
        await weights.reload(self._client, folder)
        # After a failure it stays paused: the next request would kill an engine whose weights are half loaded.
        await self._client.resume_generation()

    async def count_prompt(self, request: Json) -> int:
        return await self._chat.count_prompt(for_vllm(self.model.template.accepted(request)))

    async def _gives_states(self) -> bool:
        try:
            return STATES in (await self.with_readout(RAW).complete(HELLO))["choices"][0]
        except KnowsvcError:
            return False  # If the request fails without states too, the service's own check says so.

    async def _fetcher(self, request: Json) -> states.Fetcher | None:
        if self._readout is None or request.get("use_beam_search"):
            return None
        return states.Fetcher(self._client, await self._readouts.send(self._readout, self.model), request.get("n") or 1)

    async def _complete(self, request: Json, fetcher: states.Fetcher | None = None) -> Json:
        return in_openai_form((await self._create(request, fetcher)).model_dump())

    async def _create(self, request: Json, fetcher: states.Fetcher | None) -> Any:
        # Any other name than the model's is an adapter of the operator's own, and that one stays.
        is_ours = request.get("model", self.model.names[0]) in self.model.names
        chat = self._adapter.chat if self._adapter and is_ours else self._chat
        body = for_vllm(self.model.template.accepted(request)) | {"priority": self._priority}
        return await chat.create(body, fetcher.xargs if fetcher else None)


def _counted(request: Json) -> Json:
    """Only its logprobs tell how many tokens a choice has."""
    return request | {"logprobs": True}


async def _with_states(reply: Json, request: Json, fetcher: states.Fetcher) -> Json:
    await fetcher.add_to(reply)
    if not request.get("logprobs"):
        for choice in reply["choices"]:
            choice["logprobs"] = None
    return reply
