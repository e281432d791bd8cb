"""The `Engine` seam inside vLLM's API server."""

import asyncio
import copy
import functools
import secrets
from collections.abc import AsyncGenerator, Callable, Collection, Sequence
from contextlib import aclosing
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from vllm import SamplingParams

from knowsvc.chat.chunks import TextChunk
from knowsvc.chat.scores import SCORES
from knowsvc.chat.states import RAW, SO_FAR, STATES, Readout, States
from knowsvc.engines.base import (
    HELLO,
    ONE_TOKEN,
    VISIBLE_TOKENS,
    Adapter,
    Engine,
    NextToken,
    ScoredReply,
    TrainingRoom,
    group_logprob,
)
from knowsvc.engines.describe import describe
from knowsvc.engines.hub import has_chat_template, no_chat_template
from knowsvc.engines.vllm import dialect, fetching
from knowsvc.engines.vllm.adapters import HiddenAdapter, HiddenAdapters
from knowsvc.engines.vllm.calls import Call, HeardCall, RankRoute, Ranks
from knowsvc.engines.vllm.compat import chunks, prefixes, weights, worker_calls
from knowsvc.engines.vllm.compat.chat import ChatHandler
from knowsvc.engines.vllm.compat.logprobs import in_openai_form
from knowsvc.engines.vllm.compat.processes import rank_and_count
from knowsvc.engines.vllm.fetching import Fetcher
from knowsvc.engines.vllm.launch import RELEASE_SLOTS, SCHEDULER
from knowsvc.engines.vllm.options import for_vllm
from knowsvc.engines.vllm.spelling import Speller
from knowsvc.errors import EngineError, KnowsvcError, RequestError
from knowsvc.protocol import Json
from knowsvc.settings import Settings

_CPU_TRAINING_REQUESTS = 64
# A reply may take a few more tokens after its prompt than on its own.
_SPARE_TOKENS = 8
_TRIAL_PROMPTS = ("Hello", "Name a river.", "What is seven times eight?")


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
        self._adapters = HiddenAdapters(client, chat)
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
        self._workers = fetching.Workers(functools.partial(worker_calls.call_all, client))
        self._readouts = fetching.Readouts(self._workers)
        self._readout: Readout | None = None
        self._scoring = fetching.Scoring()
        self._gives_scores = False
        self._speller = Speller([], tokenizer.decode)
        self._ranks = Ranks(worker_calls.engine_count(client))
        self._route: RankRoute | None = None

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
        worker_class = client.vllm_config.parallel_config.worker_cls
        reason = await fetching.why_no_states(engine._workers, worker_class, wanted=settings.hidden_states)
        if reason is None:
            engine.model = engine.model.with_states(config.hf_text_config.num_hidden_layers, config.get_hidden_size())
            reason = None if await engine._gives_states() else fetching.UNSUPPORTED_VLLM
        if reason:
            engine.model = engine.model.without_states(reason)
        if worker_class == fetching.WORKER:
            await engine._start_scoring()
        return engine

    def for_one_request(self) -> Self:
        if self._ranks.count == 1:
            return self
        view = copy.copy(self)
        view._route = RankRoute(self._ranks)
        return view

    def with_scores(self) -> Self | None:
        if not self._scoring.is_on:
            return None
        view = copy.copy(self)
        view._gives_scores = True
        return view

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
        for_releases = RELEASE_SLOTS * rank_and_count(self._client)[1]
        if (scheduling.scheduler_cls, scheduling.policy) != (SCHEDULER, "priority") or slots <= for_releases:
            message = "To train on vLLM's own copy of the model, start it with `knowsvc serve --adapters all`"
            raise RequestError(message, code="cannot_train")
        # Each request is two passes, so this leaves half of the batch's places to live ones.
        most = _CPU_TRAINING_REQUESTS if config.device_config.device_type == "cpu" else scheduling.max_num_seqs
        return TrainingRoom(slots - for_releases, max(1, min(most, scheduling.max_num_seqs // 4)))

    async def check_health(self) -> None:
        try:
            await self._client.check_health()
        except Exception as error:
            raise EngineError(f"vLLM's engine is down: {error}", status=503) from error

    async def complete(self, request: Json) -> Json:
        return await self._complete_and_fetch(request, self._new_call())

    async def complete_aloud(self, request: Json, hear: Callable[[str], None]) -> Json:
        return await self._complete_and_fetch(
            request, HeardCall(self._client, self._route or RankRoute(self._ranks), hear)
        )

    async def _complete_and_fetch(self, request: Json, call: Call) -> Json:
        with await self._fetcher(request) as fetcher:
            completion = await self._complete(request, fetcher, call)
            await self._add_fetched(completion["choices"], fetcher, call)
            return completion

    async def stream(self, request: Json) -> AsyncGenerator[Json | TextChunk]:
        call = self._new_call()
        with await self._fetcher(request) as fetcher:
            async with aclosing(await self._create(request, fetcher, call)) as events:
                async for event in events:
                    if (chunk := chunks.read(event)) is None:
                        continue
                    if not isinstance(chunk, TextChunk):
                        self._add_so_far(chunk["choices"], fetcher, call)
                        await self._add_fetched(chunk["choices"], fetcher, call)
                    yield chunk

    async def score_next(self, request: Json, groups: Sequence[Collection[int]]) -> NextToken:
        if self._scoring.is_on:
            candidates = sorted({token for group in groups for token in group})
            with await self._fetcher(request) as fetcher:
                fetcher.ask_for_scores(self._scoring, candidates)
                await self._create(request | ONE_TOKEN, fetcher, self._new_call())
                (fetched,) = await fetcher.take([(0, 0, 1)])
            logprobs = fetched.first_logprobs(candidates)
            self._scoring.count(lost=logprobs is None)
            if logprobs is not None:
                return NextToken([group_logprob(logprobs, group) for group in groups], fetched.states)
        return await self._score_by_logprobs(request, groups)

    async def score_reply(self, request: Json, reply: str, top_logprobs: int) -> ScoredReply:
        if self._readout is None:
            return ScoredReply(await dialect.score_reply(self._complete, request, reply, top_logprobs))
        tokens = await asyncio.to_thread(self.model.tokenizer.encode, reply, add_special_tokens=False)
        with Fetcher(self._workers) as fetcher:
            fetcher.ask_for_states(await self._readouts.send(self._readout, self.model), len(tokens) + _SPARE_TOKENS)
            complete = functools.partial(self._complete, fetcher=fetcher)
            entries = await dialect.score_reply(complete, request, reply, top_logprobs)
            (fetched,) = await fetcher.take([(0, len(entries), len(entries) + 1)])
            return ScoredReply(entries, fetched.states)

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

    async def _start_scoring(self) -> None:
        await self._scoring.turn_on(self._workers)
        if await self._scores_match_logprobs():
            self._speller = Speller(await asyncio.to_thread(self._chat.vocabulary), self._chat.tokenizer.decode)
        else:
            self._scoring.turn_off()

    async def _scores_match_logprobs(self) -> bool:
        """A few prompts at once, so that rows which are mixed up in a batch show."""
        if (view := self.with_scores()) is None:
            return False
        asking = {"max_tokens": 4, "temperature": 0, "logprobs": True, "top_logprobs": 1}
        requests = [{"messages": [{"role": "user", "content": text}], **asking} for text in _TRIAL_PROMPTS]
        try:
            completions = await asyncio.gather(*map(view.complete, requests))
        except KnowsvcError:
            return False
        for completion in completions:
            (choice,) = completion["choices"]
            if SCORES not in choice:
                return False
            own = [entry["logprob"] for entry in choice["logprobs"]["content"]]
            if not np.allclose(choice[SCORES].logprobs, own, atol=0.01):
                return False
        return True

    async def _score_by_logprobs(self, request: Json, groups: Sequence[Collection[int]]) -> NextToken:
        read: list[States | None] = []

        async def complete(scoring: Json) -> Json:
            """A second request has the same prompt, so only the first reads its state."""
            completion = await (self._complete if read else self.complete)(scoring)
            read.append(completion["choices"][0].get(STATES))
            return completion

        logprobs = await self._score_next(complete, request, groups)
        return NextToken(logprobs, read[0])

    def _new_call(self) -> Call:
        return Call(self._client, self._route or RankRoute(self._ranks))

    async def _fetcher(self, request: Json) -> Fetcher:
        fetcher = Fetcher(self._workers, request.get("n") or 1)
        if not request.get("use_beam_search"):
            if self._readout is not None:
                fetcher.ask_for_states(await self._readouts.send(self._readout, self.model))
            if self._gives_scores:
                fetcher.ask_for_scores(self._scoring)
        return fetcher

    def _add_so_far(self, choices: list[Json], fetcher: Fetcher, call: Call) -> None:
        for choice in choices:
            if fetcher.xargs and choice["delta"].get("role"):
                choice[SO_FAR] = functools.partial(self._so_far, choice["index"], fetcher, call)

    async def _so_far(self, index: int, fetcher: Fetcher, call: Call) -> Json:
        tokens = call.tokens[index]
        fetched = await fetcher.peek(index, len(tokens))
        scores = fetched.token_scores(tokens, self._speller.texts(tokens)) if fetcher.has_scores else None
        return {STATES: fetched.states, SCORES: scores}

    async def _add_fetched(self, choices: list[Json], fetcher: Fetcher, call: Call) -> None:
        """Give each choice that has ended what the workers kept of it."""
        ended = [choice for choice in choices if choice.get("finish_reason")]
        if not (ended and fetcher.xargs):
            return
        wanted = [(choice["index"], 0, len(call.tokens[choice["index"]])) for choice in ended]
        for choice, fetched in zip(ended, await fetcher.take(wanted), strict=True):
            if fetched.states is not None:
                choice[STATES] = fetched.states
            if fetcher.has_scores and (tokens := call.tokens[choice["index"]]):
                choice[SCORES] = scores = fetched.token_scores(tokens, self._speller.texts(tokens))
                self._scoring.count(lost=bool(np.isnan(scores.logprobs).any()))

    async def _complete(self, request: Json, fetcher: Fetcher | None = None, call: Call | None = None) -> Json:
        return in_openai_form((await self._create(request, fetcher, call or self._new_call())).model_dump())

    async def _create(self, request: Json, fetcher: Fetcher | None, call: Call) -> Any:
        # Any other name than the model's is an adapter of the operator's own, and that one stays.
        is_ours = request.get("model", self.model.names[0]) in self.model.names
        chat = self._adapter.chat if self._adapter and is_ours else self._chat
        body = for_vllm(self.model.template.accepted(request)) | {"priority": self._priority}
        return await chat.create(body, call, fetcher.xargs if fetcher else {})
