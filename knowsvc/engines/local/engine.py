"""The `Engine` seam over the worker: OpenAI requests become jobs, and their tokens become replies."""

import asyncio
import copy
import functools
import weakref
from collections.abc import AsyncGenerator, Callable, Collection, Sequence
from contextlib import aclosing
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np
import torch

from knowsvc.chat.request import usage
from knowsvc.chat.states import SO_FAR, STATES, Readout, States
from knowsvc.engines.base import (
    VISIBLE_TOKENS,
    Adapter,
    Engine,
    NextToken,
    ScoredReply,
    TrainingRoom,
    group_logprob,
    logprob_entry,
    too_long,
)
from knowsvc.engines.describe import describe
from knowsvc.engines.local import adapters, loading
from knowsvc.engines.local.grammars import Grammars
from knowsvc.engines.local.job import Projection, SampledToken, Sampling
from knowsvc.engines.local.job_group import JobGroup
from knowsvc.engines.local.options import Options, unsupported
from knowsvc.engines.local.runners import best_runner
from knowsvc.engines.local.scheduler import Scheduler
from knowsvc.engines.local.states import describe_states
from knowsvc.engines.local.text import Detokenizer, StopFilter, encode_chat
from knowsvc.engines.local.tools import calls_in, check_open_choice
from knowsvc.engines.local.worker import Worker
from knowsvc.engines.lora import Lora
from knowsvc.engines.time_sharing import TimeSharing
from knowsvc.errors import NotFoundError
from knowsvc.protocol import SAMPLES, Json
from knowsvc.settings import Settings

# Prompt tokens a step. Running answers pause for a step, so it is short where tokens are slow.
_CPU_PROMPT_BUDGET = 256
_GPU_PROMPT_BUDGET = 2048
_MOST_SLOTS = 2**20
_TRAINING_REQUESTS = 128
# Each choice reads its whole prompt at every step, and every other request waits for that step.
_MOST_ATTENDED = 16_384


class LocalEngine(Engine):
    def __init__(self, settings: Settings) -> None:
        model, self.tokenizer = loading.load(settings)
        quantization = getattr(model.config, "quantization_config", None)
        method = getattr(quantization, "quant_method", None)
        method = getattr(method, "value", method)
        described = describe(
            settings.model, self.tokenizer, names=(settings.model,), quantization=method, dtype=model.dtype
        )
        self.model = describe_states(described, model)
        self.network = model
        self._defaults = model.generation_config.to_diff_dict()
        self._token_text = functools.cache(lambda token: self.tokenizer.decode([token]))

        capacity = max(16, min(_MOST_SLOTS, int(settings.kv_cache_gib * 2**30) // loading.bytes_per_token(model)))
        trained_length = getattr(model.config.get_text_config(), "max_position_embeddings", capacity)
        self.context_length: int = min(trained_length, settings.max_model_len or capacity, capacity)
        runner = best_runner(model, capacity)
        self.model = replace(
            self.model,
            context_length=self.context_length,
            template=replace(self.model.template, grammar_stops_thinking=True),
            caches_prefixes=runner.shares_prefixes,
        )
        budget = _CPU_PROMPT_BUDGET if model.device.type == "cpu" else _GPU_PROMPT_BUDGET
        if not runner.shares_prefixes:
            budget = capacity  # Some recurrent layers cannot take a prompt in pieces.
        scheduler = Scheduler(capacity, budget, share_prefixes=runner.shares_prefixes)
        ends = loading.end_tokens(model, self.tokenizer)
        self.worker = Worker(runner, scheduler, TimeSharing(settings.training_share), ends)
        self._grammars = Grammars(self.tokenizer, model.config.get_text_config().vocab_size, ends)
        self.adapter: Lora | None = None
        self._training = False
        self._projection: Projection | None = None
        self._projections: weakref.WeakKeyDictionary[Readout, Projection] = weakref.WeakKeyDictionary()
        self._room = TrainingRoom(settings.training_members, _TRAINING_REQUESTS)

    def with_adapter(self, adapter: Adapter, *, training: bool = False) -> Self:
        view = copy.copy(self)
        view.adapter, view._training = adapter, training
        return view

    def with_readout(self, readout: Readout | None) -> Self:
        if not self.model.has_states:
            return self
        if readout and readout not in self._projections:
            matrix = self.model.readout_matrix(readout)
            on_device = None if matrix is None else torch.from_numpy(matrix).to(self.network.device)
            self._projections[readout] = Projection(on_device)
        view = copy.copy(self)
        view._projection = self._projections[readout] if readout else None
        return view

    def training_room(self) -> TrainingRoom:
        return self._room

    def close(self) -> None:
        self.worker.stop()

    async def check_health(self) -> None:
        self.worker.check_alive()

    async def count_prompt(self, request: Json) -> int:
        return len(await self._prompt(Options.parse(request)))

    async def check_length(self, request: Json, reply: str | None = None) -> None:
        await super().check_length(request, reply)
        options = Options.parse(request)
        if reply is None:
            check_open_choice(options, self.tokenizer)
        await self._prompt(options, reply)

    async def complete(self, request: Json) -> Json:
        return await self.complete_aloud(request, lambda _: None)

    async def complete_aloud(self, request: Json, hear: Callable[[str], None]) -> Json:
        options = Options.parse({**request, "stream_options": {"include_usage": True}})
        pieces: list[list[Json]] = [[] for _ in range(options.n)]
        async for chunk in self._generate(options):
            for piece in chunk["choices"]:
                pieces[piece["index"]].append(piece)
                hear(piece["delta"].get("content", ""))
        return {**chunk, "object": "chat.completion", "choices": [_joined(choice) for choice in pieces]}

    async def stream(self, request: Json) -> AsyncGenerator[Json]:
        async with aclosing(self._generate(Options.parse(request))) as chunks:
            async for chunk in chunks:
                yield chunk

    async def score_next(self, request: Json, groups: Sequence[Collection[int]]) -> NextToken:
        options = Options.parse(request)
        prompt = await self._prompt(options)
        with self._job_group(options.cache_salt) as jobs:
            jobs.start(prompt, top_logprobs=VISIBLE_TOKENS, groups=groups, projection=self._projection)
            _, token = await jobs.next_token()
        return NextToken([group_logprob(token.alternatives, group) for group in groups], _stacked([token.state]))

    async def score_reply(self, request: Json, reply: str, top_logprobs: int) -> ScoredReply:
        options = Options.parse(request)
        prompt, tokens = await self._prompt(options), await self._prompt(options, reply)
        # The reply's first characters may merge with the prompt's last token.
        start = len(prompt) if tokens[: len(prompt)] == prompt else len(prompt) - 1
        count = len(tokens) - start
        if self._projection:
            tokens.append(tokens[-1])  # The last token gives its state only if there is one more to predict.
        if start == len(tokens):
            return ScoredReply([])
        with self._job_group(options.cache_salt) as jobs:
            jobs.start(tokens, score_from=start, top_logprobs=top_logprobs, projection=self._projection)
            scored = [(await jobs.next_token())[1] for _ in tokens[start:]]
        text = Detokenizer(self.tokenizer)
        entries = [self._entry(text.step(token.id), token) for token in scored[:count]]
        return ScoredReply(entries, _stacked([token.state for token in scored]))

    async def score_tokens(self, tokens: list[int]) -> list[float]:
        with self._job_group(object()) as jobs:
            jobs.start(tokens, score_from=1)
            return [(await jobs.next_token())[1].logprob for _ in tokens[1:]]

    async def load_adapter(self, folder: Path) -> Lora:
        return await asyncio.to_thread(lambda: adapters.fitted(Lora.read(folder), self.network))

    async def load_weights(self, folder: Path) -> None:
        weights = await asyncio.to_thread(loading.read_weights, self.network, folder)
        await asyncio.wrap_future(self.worker.between_steps(lambda: self.network.load_state_dict(weights)))

    def _job_group(self, namespace: object) -> JobGroup:
        return JobGroup(self.worker, namespace=namespace, adapter=self.adapter, training=self._training)

    async def _generate(self, options: Options) -> AsyncGenerator[Json]:
        check_open_choice(options, self.tokenizer)
        limit = options.max_completion_tokens or options.max_tokens
        prompt = await self._prompt(options, room=limit or 1)
        if options.n > SAMPLES and options.n * len(prompt) > _MOST_ATTENDED:
            most = max(SAMPLES, _MOST_ATTENDED // len(prompt))
            raise unsupported(f"n above {most} on a prompt of {len(prompt)} tokens", param="n")
        limit = limit or self.context_length - len(prompt)
        texts = [(Detokenizer(self.tokenizer), StopFilter(options.stop)) for _ in range(options.n)]
        counts = [0] * options.n
        states: list[list[States | None]] = [[] for _ in range(options.n)]
        wanted = {"top_logprobs": options.top_logprobs, "projection": self._projection}
        running, unsent = set(range(options.n)), [""] * options.n
        grammar = await asyncio.to_thread(self._grammars.compile, options) if options.has_grammar else None
        with self._job_group(options.cache_salt) as jobs:
            for index in range(options.n):
                sampling = self._sampling(options, index)
                jobs.start(prompt, max_tokens=limit, sampling=sampling, grammar=grammar and grammar.copy(), **wanted)
            while running:
                index, token = await jobs.next_token()
                if index not in running:
                    continue
                if not counts[index]:
                    chunk = self._chunk(index, {"role": "assistant", "content": ""})
                    if self._projection:
                        chunk["choices"][0][SO_FAR] = functools.partial(_so_far, states[index])
                    yield chunk
                counts[index] += 1
                detokenizer, stops = texts[index]
                piece = "" if token.finish_reason == "stop" else detokenizer.step(token.id)
                content = stops.feed(piece, last=token.finish_reason is not None)
                finish_reason = "stop" if stops.stopped_at else token.finish_reason
                if finish_reason:
                    running.remove(index)
                    jobs.cancel(index)
                # Among choices the end token can decide, between a label and a longer one.
                is_shown = token.finish_reason != "stop" or options.structured_outputs.choice
                logprobs = {"content": [self._entry(piece, token)] if is_shown else []} if options.logprobs else None
                delta: Json = {"content": content}
                if options.must_call:
                    unsent[index] += content
                    delta = {"tool_calls": calls_in(unsent[index], options)} if finish_reason else {}
                    if finish_reason == "stop" and options.tool_choice == "required":
                        finish_reason = "tool_calls"
                chunk = self._chunk(index, delta, logprobs, finish_reason)
                if stops.stopped_at:
                    chunk["choices"][0]["stop_reason"] = stops.stopped_at
                states[index].append(token.state)
                if finish_reason and self._projection:
                    chunk["choices"][0][STATES] = _stacked(states[index])
                yield chunk
        if options.stream_options.get("include_usage"):
            yield {**self._chunk(0, {}), "choices": [], "usage": usage(len(prompt), sum(counts))}

    async def _prompt(self, options: Options, reply: str | None = None, room: int = 1) -> list[int]:
        if options.model is not None and options.model not in self.model.names:
            message = f"The model {options.model!r} does not exist. This server has {self.model.names[0]!r}"
            raise NotFoundError(message, param="model", code="model_not_found")
        tokens = await asyncio.to_thread(encode_chat, self.tokenizer, options, reply, self.context_length)
        if len(tokens) + room > self.context_length:
            raise too_long(self.context_length, f"take {len(tokens)} and the answer up to {room}")
        return tokens

    def _sampling(self, options: Options, index: int) -> Sampling:
        """As on vLLM, the model's own generation settings are the defaults, and each choice has its own seed."""
        given = options.model_dump(include={"temperature", "top_p", "top_k"}, exclude_none=True)
        chosen = {"temperature": 1.0, "top_p": 1.0, "top_k": 0} | self._defaults | given
        seeded = None if options.seed is None else torch.Generator().manual_seed((options.seed + index) % 2**64)
        return Sampling(chosen["temperature"], chosen["top_p"], chosen["top_k"], seeded)

    def _entry(self, text: str, token: SampledToken) -> Json:
        top = [(self._token_text(other), logprob) for other, logprob in token.alternatives.items()]
        return logprob_entry(text, token.logprob, top)

    def _chunk(self, index: int, delta: Json, logprobs: Json | None = None, finish: str | None = None) -> Json:
        choice = {"index": index, "delta": delta, "logprobs": logprobs, "finish_reason": finish}
        return {"object": "chat.completion.chunk", "model": self.model.names[0], "choices": [choice]}


def _stacked(rows: list[States | None]) -> States | None:
    return None if rows[0] is None else np.array(rows)


async def _so_far(rows: list[States | None]) -> Json:
    return {STATES: _stacked(rows)}


def _joined(pieces: list[Json]) -> Json:
    last = pieces[-1]
    entries = [entry for piece in pieces if piece["logprobs"] for entry in piece["logprobs"]["content"]]
    content = "".join(piece["delta"].get("content", "") for piece in pieces)
    message: Json = {"role": "assistant", "content": content, "refusal": None}
    if calls := last["delta"].get("tool_calls"):
        whole = [{name: value for name, value in call.items() if name != "index"} for call in calls]
        message |= {"content": None, "tool_calls": whole}
    return {name: value for name, value in last.items() if name != "delta"} | {
        "message": message,
        "logprobs": {"content": entries} if last["logprobs"] else None,
    }
