"""The `Engine` seam over vLLM's own chat handler, so that its options and parsers all stay its own."""

import asyncio
import copy
import functools
import secrets
from collections.abc import AsyncGenerator, Collection, Sequence
from contextlib import aclosing, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError
from pydantic_core import from_json
from vllm import SamplingParams
from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
from vllm.entrypoints.serve.engine.protocol import ErrorResponse
from vllm.entrypoints.serve.exception_handling.error_response import create_error_response

from knowsvc.chat.states import STATES, Readout, States
from knowsvc.engines.base import VISIBLE_TOKENS, Adapter, Engine, NextToken, ScoredReply, TrainingRoom
from knowsvc.engines.describe import describe
from knowsvc.engines.hub import has_chat_template, no_chat_template
from knowsvc.engines.layers import default_depth, state_depths
from knowsvc.engines.vllm import dialect, states
from knowsvc.engines.vllm.adapters import Adapters, HiddenAdapter
from knowsvc.engines.vllm.launch import RELEASE_SLOTS, SCHEDULER
from knowsvc.engines.vllm.options import for_vllm
from knowsvc.errors import EngineError, KnowsvcError, RequestError
from knowsvc.protocol import Json, invalid

_CPU_TRAINING_REQUESTS = 64
# A reply may take a few more tokens after its prompt than on its own.
_SPARE_TOKENS = 8


class VllmEngine(Engine):
    def __init__(self, client: Any, chat: Any) -> None:
        config, tokenizer = client.model_config, chat.renderer.tokenizer
        if config.logprobs_mode != "raw_logprobs":
            raise EngineError(f"Verdicts need raw logprobs: leave out --logprobs-mode {config.logprobs_mode}")
        if 0 <= config.max_logprobs <= VISIBLE_TOKENS:
            raise EngineError(f"Verdicts need more top logprobs: set --max-logprobs above {VISIBLE_TOKENS}")
        if not (chat.chat_template or has_chat_template(tokenizer) or config.is_multimodal_model):
            raise no_chat_template(config.model)
        self._client = client
        self._chat = chat
        self._adapters = Adapters(client, chat)
        self._adapter: HiddenAdapter | None = None
        self._priority = 0
        self._score_next = dialect.NextScorer()
        described = describe(
            config.model,
            tokenizer,
            names=tuple(model.name for model in chat.models.base_model_paths),
            quantization=config.quantization,
            dtype=config.dtype,
            revision=config.revision,
            chat_template=chat.chat_template,
            cache_dir=client.vllm_config.load_config.download_dir,
        )
        self.model = described
        if client.vllm_config.parallel_config.worker_cls == states.WORKER:
            layers, width = config.hf_text_config.num_hidden_layers, config.get_hidden_size()
            self.model = replace(
                described, state_depths=state_depths(layers), default_depth=default_depth(layers), state_width=width
            )
        self._readouts = states.Readouts(client, self.model)
        self._readout: Readout | None = None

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
                            raise _translated(chunk["error"])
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
        sent = await self._readouts.send(self._readout)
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
        await self._client.collective_rpc("reload_weights", kwargs={"weights_path": str(folder)})
        config = self._client.vllm_config
        if config.device_config.device_type == "cpu" and config.model_config.hf_config.tie_word_embeddings:
            await self._client.collective_rpc("knowsvc_repack_head")
        # After a failure it stays paused: the next request would kill an engine whose weights are half loaded.
        await self._client.resume_generation()

    async def count_prompt(self, request: Json) -> int:
        _, (prompt,) = await self._call(self._chat.render_chat_request, request)
        return len(prompt["prompt_token_ids"])

    async def _fetcher(self, request: Json) -> states.Fetcher | None:
        if self._readout is None or request.get("use_beam_search"):
            return None
        return states.Fetcher(self._client, await self._readouts.send(self._readout), request.get("n") or 1)

    async def _complete(self, request: Json, fetcher: states.Fetcher | None = None) -> Json:
        completion: Json = (await self._create(request, fetcher)).model_dump()
        return completion

    async def _create(self, request: Json, fetcher: states.Fetcher | None) -> Any:
        # Any other name than the model's is an adapter of the operator's own, and that one stays.
        is_ours = request.get("model", self.model.names[0]) in self.model.names
        chat = self._adapter.chat if self._adapter and is_ours else self._chat
        return await self._call(chat.create_chat_completion, request, fetcher.xargs if fetcher else None)

    async def _call(self, handler: Any, request: Json, xargs: Json | None = None) -> Any:
        """vLLM never sees the HTTP request, so no header can set an id or a priority."""
        fields = for_vllm(request) | {"priority": self._priority}
        try:
            parsed = ChatCompletionRequest.model_validate(fields)
            if xargs:  # They are added after the validation, whose errors may quote the request.
                parsed.vllm_xargs = (parsed.vllm_xargs or {}) | xargs
            result = await handler(parsed)
        except ValidationError as error:
            raise invalid(error) from None
        except Exception as error:
            raise _translated(create_error_response(error).error.model_dump()) from error
        if isinstance(result, ErrorResponse):
            if (task := asyncio.current_task()) and task.cancelling():
                raise asyncio.CancelledError  # vLLM's handler turns a cancellation into a 400.
            raise _translated(result.error.model_dump())
        return result


def _counted(request: Json) -> Json:
    """Only its logprobs tell how many tokens a choice has."""
    return request | {"logprobs": True}


async def _with_states(reply: Json, request: Json, fetcher: states.Fetcher) -> Json:
    await fetcher.add_to(reply)
    if not request.get("logprobs"):
        for choice in reply["choices"]:
            choice["logprobs"] = None
    return reply


def _translated(error: Json) -> KnowsvcError:
    return dialect.translated(error["message"], error["code"], error.get("param"))
