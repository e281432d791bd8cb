"""The local engine against transformers' own `generate`, on tiny models of several architectures."""

import asyncio
import threading
from contextlib import aclosing, closing

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from knowsvc.core.service import Service
from knowsvc.engines.local.engine import LocalEngine
from knowsvc.errors import EngineError, RequestError
from knowsvc.settings import Settings
from tests.support import chat
from tests.support.chat import request, user
from tests.support.tiny import tiny_model

QUESTIONS = ["Why?", "Why is the sky so very blue?", "Why is the sky " + "so " * 100 + "blue?"]
# They part after a prefix that is long enough to be read once for all of them.
QUESTIONS += [f"{QUESTIONS[2][:-6]}{ending}" for ending in (" red?", " very, very green?")]


@pytest.fixture
def engine(tiny):
    with closing(LocalEngine(Settings(model=tiny))) as engine:
        yield engine


def generated(folder, question, dtype=torch.float32):
    tokenizer = AutoTokenizer.from_pretrained(folder)
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=dtype, attn_implementation="eager")
    inputs = tokenizer.apply_chat_template(user(question), add_generation_prompt=True, return_tensors="pt")
    output = model.generate(
        inputs["input_ids"], max_new_tokens=12, do_sample=False, output_logits=True, return_dict_in_generate=True
    )
    tops = [logits[0].log_softmax(-1).max(-1) for logits in output.logits]
    return [float(top.values) for top in tops if top.indices != tokenizer.eos_token_id]


async def logprobs(engine, question):
    reply = await engine.complete(request(question, logprobs=True))
    return [entry["logprob"] for entry in reply["choices"][0]["logprobs"]["content"]]


@pytest.mark.parametrize(
    ("architecture", "config", "packed"),
    [
        ("llama", {}, True),
        ("qwen2", {}, True),
        ("qwen3", {}, True),
        ("mistral", {"sliding_window": 8}, True),
        ("gemma3_text", {"sliding_window": 8, "layer_types": ["sliding_attention", "full_attention"]}, True),
        ("lfm2", {"layer_types": ["conv", "full_attention"]}, False),
    ],
)
async def test_a_batch_gives_what_generate_gives_alone(tmp_path, architecture, config, packed):
    folder = tiny_model(tmp_path / "model", architecture, **config)
    with closing(LocalEngine(Settings(model=folder))) as engine:
        batch = await asyncio.gather(*(logprobs(engine, question) for question in QUESTIONS))
        assert engine.worker.runner.shares_prefixes == packed
    for question, ours in zip(QUESTIONS, batch, strict=True):
        assert ours == pytest.approx(generated(folder, question), abs=1e-3)


async def test_a_full_cache_delays_answers_and_does_not_change_them(tiny):
    questions = [f"{number} why?" for number in range(8)]
    with closing(LocalEngine(Settings(model=tiny, kv_cache_gib=48 * 512 / 2**30))) as engine:
        assert engine.context_length == 48
        batch = await asyncio.gather(*(logprobs(engine, question) for question in questions))
    for question, ours in zip(questions, batch, strict=True):
        assert ours == pytest.approx(generated(tiny, question), abs=1e-3)


async def test_a_step_of_training_that_fails_or_gives_way_harms_nobody(engine):
    body, runner, started = request(QUESTIONS[2], max_tokens=8), engine.worker.runner, threading.Event()
    expected, trainee, broken_off = await engine.complete(body), engine.with_adapter(None, training=True), []

    def slow(spans, check):
        if check and not broken_off:
            started.set()
            try:
                while True:
                    runner(spans, check)
            except Exception:
                broken_off.append(spans)
                raise
        return runner(spans, check)

    engine.worker.runner = slow
    training = asyncio.create_task(trainee.complete(body))
    await asyncio.to_thread(started.wait)
    assert await engine.complete(body) == await training == expected

    engine.worker.runner = lambda spans, check: 1 / 0 if check else runner(spans, check)
    engine.worker._sharing.is_training_next = lambda training, **_: training
    live, failed = await asyncio.gather(engine.complete(body), trainee.complete(body), return_exceptions=True)
    assert (live, str(failed)) == (expected, "The model failed: division by zero")


def watch(engine, on_step):
    runner = engine.worker.runner
    engine.worker.runner = lambda spans, check: on_step(spans) or runner(spans, check)


@pytest.mark.parametrize("stream", [False, True])
async def test_both_passes_and_all_choices_share_one_prefill(engine, tiny, stream):
    steps = []
    watch(engine, lambda spans: steps.append(sum(span.end - span.start for span in spans)))
    service, body = Service(engine, Settings(model=tiny)), request(QUESTIONS[2], n=3, max_tokens=2, stream=stream)
    if stream:
        assert [chunk async for chunk in chat.stream(service, body)]
    else:
        await chat.complete(service, body)
    prompt = await engine.count_prompt(request(QUESTIONS[2]))
    assert prompt > 250
    assert prompt < sum(steps) < prompt + 40


async def test_a_request_joins_a_running_batch_while_the_loop_stays_free(engine):
    stepping, go_on, widths = threading.Event(), threading.Semaphore(0), []

    def hold(spans):
        widths.append(len(spans))
        stepping.set()
        assert go_on.acquire(timeout=30)

    watch(engine, hold)
    long = asyncio.create_task(engine.complete(request(QUESTIONS[0], max_tokens=100)))
    await asyncio.to_thread(stepping.wait)
    short = asyncio.create_task(engine.complete(request(QUESTIONS[1], max_tokens=2)))
    while not short.done():
        go_on.release()
        await asyncio.sleep(0.05)
    assert 2 in widths
    assert not long.done()
    go_on.release(200)
    await long


async def test_a_seed_repeats_whatever_else_runs(engine):
    async def text(seed):
        reply = await engine.complete(request(temperature=1.5, top_p=0.9, seed=seed))
        return reply["choices"][0]["message"]["content"]

    alone = await text(1)
    again, other = await asyncio.gather(text(1), text(2))
    assert alone == again != other


async def test_samples_follow_the_nucleus(engine):
    first = await engine.complete(request(max_tokens=1, logprobs=True, top_logprobs=3))
    top = torch.tensor([one["logprob"] for one in first["choices"][0]["logprobs"]["content"][0]["top_logprobs"]])
    two = float(top[:2].exp().sum())
    reply = await engine.complete(request(max_tokens=1, temperature=1, top_p=two - 1e-3, n=128, seed=0, logprobs=True))
    drawn = torch.tensor([choice["logprobs"]["content"][0]["logprob"] for choice in reply["choices"]])
    assert float(drawn.min()) == pytest.approx(float(top[1]), abs=1e-4)
    assert float((drawn > top[:2].mean()).float().mean()) == pytest.approx(float(top[0].exp()) / two, abs=0.15)


async def test_max_completion_tokens_wins(engine):
    reply = await engine.complete(request(max_tokens=9, max_completion_tokens=2))
    assert (reply["usage"]["completion_tokens"], reply["choices"][0]["finish_reason"]) == (2, "length")


@pytest.mark.parametrize(
    ("fields", "name"),
    [
        ({"structured_outputs": {"regex": "a+"}}, "structured_outputs.regex"),
        ({"logit_bias": {"5": 1}}, "logit_bias"),
        ({"frequency_penalty": 0.5}, "frequency_penalty"),
        ({"messages": user([{"type": "image_url"}])}, "image_url"),
        ({"chat_template_kwargs": {"chat_template": "x"}}, "chat_template_kwargs.chat_template"),
    ],
)
async def test_what_it_cannot_do_is_refused_by_name(engine, fields, name):
    with pytest.raises(RequestError, match=f"does not support .*{name}"):
        await engine.complete(request() | fields)


async def test_neutral_options_are_accepted(engine):
    neutral = {"frequency_penalty": 0.0, "logit_bias": {}, "response_format": {"type": "text"}, "user": "u"}
    assert (await engine.complete(request(**neutral)))["choices"] == (await engine.complete(request()))["choices"]


async def test_a_failed_step_fails_its_requests_and_not_the_next(engine):
    expected, faults = await logprobs(engine, "Why?"), [RuntimeError("out of memory")]

    def fail_once(spans):
        if faults:
            raise faults.pop()

    watch(engine, fail_once)
    with pytest.raises(EngineError, match="out of memory"):
        await logprobs(engine, "Why not?")
    assert await logprobs(engine, "Why?") == pytest.approx(expected, abs=1e-4)


async def test_a_closed_engine_is_not_ready(engine):
    async with aclosing(engine.stream(request())) as chunks:
        await anext(chunks)
    engine.close()
    with pytest.raises(EngineError, match="stopped"):
        await engine.check_health()


async def test_a_long_prefix_in_scattered_slots_is_read_right(engine, tiny):
    # Every second slot is taken, so no prefix is one run.
    slots, others = engine.worker.scheduler.slots, [[] for _ in range(1000)]
    for number, path in enumerate(others):
        slots.extend(number, path, [0], 1)
    for path in others[::2]:
        slots.release(path)
    batch = await asyncio.gather(*(logprobs(engine, question) for question in QUESTIONS[2:]))
    assert batch == [pytest.approx(generated(tiny, question), abs=1e-3) for question in QUESTIONS[2:]]


async def test_a_whole_reply_is_heard_while_it_is_written(engine):
    heard = []
    reply = await engine.complete_aloud(request("Why?"), heard.append)
    assert reply == await engine.complete(request("Why?"))
    assert "".join(heard) == reply["choices"][0]["message"]["content"] and len(heard) > 2
