"""One check of an engine's hidden states against transformers' own. It also runs inside vLLM's environment."""

import asyncio
import traceback

import numpy as np
import torch
from starlette.responses import PlainTextResponse
from transformers import AutoModelForCausalLM, AutoTokenizer

from knowsvc.chat.chunks import TextChunk
from knowsvc.chat.draft import Draft
from knowsvc.chat.scores import SCORES
from knowsvc.chat.states import RAW, STATES, Readout


async def middleware(request, call_next):
    """For vLLM's `--middleware`: `/check-states` runs the check on the engine inside the server."""
    if request.url.path != "/check-states":
        return await call_next(request)
    try:
        for check in (check_seed, check_states, check_crowd, check_scores):
            await check(request.app.state.knowsvc.engine, request.query_params["model"])
    except Exception:
        return PlainTextResponse(traceback.format_exc())
    return PlainTextResponse("equal")


async def streamed(engine, request):
    chunks = [chunk async for chunk in engine.stream(request | {"stream": True})]
    whole = [chunk.whole() if isinstance(chunk, TextChunk) else chunk for chunk in chunks]
    return [piece for chunk in whole for piece in chunk["choices"]]


async def check_seed(engine, folder):
    """The prompt takes several steps the first time, and comes from the cache the second."""
    request = {"messages": [{"role": "user", "content": "Say " + "it " * 100}], "max_tokens": 8, "seed": 1}
    first, second = [(await engine.complete(request | {"temperature": 2.0}))["choices"][0] for _ in range(2)]
    assert first["message"] == second["message"]


async def check_scores(engine, folder):
    """The worker's scores against vLLM's own logprobs, in a crowd that outgrows a small cache."""
    view = engine.with_scores()

    async def check(number, options):
        request = {"messages": [{"role": "user", "content": f"{number} why?"}], "max_tokens": 64}
        request |= {"logprobs": True, "top_logprobs": 2, **options}
        choices = await streamed(view, request) if number % 2 else (await view.complete(request))["choices"]
        for index in range(options.get("n", 1)):
            *_, last = pieces = [choice for choice in choices if choice["index"] == index]
            draft = Draft()
            for piece in pieces:
                draft.add(piece | {SCORES: None})
            best = [max(top["logprob"] for top in entry["top_logprobs"]) for entry in draft.entries]
            np.testing.assert_allclose(last[SCORES].logprobs, [each["logprob"] for each in draft.entries], atol=1e-3)
            np.testing.assert_allclose(last[SCORES].best_logprobs, best, atol=1e-3)

    penalised = {"temperature": 0.5, "frequency_penalty": 1, "logit_bias": {"70": 3}}
    kinds = [{}, {"n": 2}, penalised, {"stop": ["e"]}, {"structured_outputs": {"regex": "[a-f]{9}"}}]
    await asyncio.gather(*(check(number, options) for number, options in enumerate(kinds * 2)))
    assert engine.with_scores() is not None


async def check_crowd(engine, folder, tokens=64):
    """Eight answers at once, which outgrow a small cache."""
    tokenizer, network = AutoTokenizer.from_pretrained(folder), AutoModelForCausalLM.from_pretrained(folder)
    chats = [[{"role": "user", "content": f"{number} why?"}] for number in range(8)]
    view, options = engine.with_readout(RAW), {"max_tokens": tokens, "temperature": 0}
    replies = await asyncio.gather(*(view.complete({"messages": chat} | options) for chat in chats))
    prompts = tokenizer.apply_chat_template(chats, add_generation_prompt=True, return_tensors="pt")
    steps = network.generate(
        **prompts, max_new_tokens=tokens, do_sample=False, output_hidden_states=True, return_dict_in_generate=True
    ).hidden_states
    for number, reply in enumerate(replies):
        own = steps[: reply["usage"]["completion_tokens"]]
        expected = np.array([[step[depth][number, -1].numpy() for depth in engine.model.state_depths] for step in own])
        np.testing.assert_allclose(reply["choices"][0][STATES], expected, atol=1e-3 * np.abs(expected).max())


async def check_states(engine, folder):
    tokenizer, network = AutoTokenizer.from_pretrained(folder), AutoModelForCausalLM.from_pretrained(folder)
    depths, draw = engine.model.state_depths, np.random.default_rng(0)

    def weights(columns, chosen):
        return {depth: draw.normal(size=(engine.model.state_width, columns)).astype("f") for depth in chosen}

    def compare(rows, tokens, count, readout):
        """`rows` must be those of the last `count` positions."""
        with torch.no_grad():
            hidden = network(torch.tensor([tokens]), output_hidden_states=True).hidden_states
        states = {depth: hidden[depth][0, -count:].numpy() for depth in depths}
        if readout is RAW:
            expected = np.stack(list(states.values()), axis=1)
        else:
            expected = sum(states[depth] @ matrix for depth, matrix in readout.weights.items())
        assert (rows.dtype, rows.shape) == (np.float32, expected.shape)
        np.testing.assert_allclose(rows, expected, atol=1e-3 * np.abs(expected).max())

    async def check(question, readout):
        view, body = engine.with_readout(readout), {"messages": [{"role": "user", "content": question}]}
        prompt = tokenizer.apply_chat_template(body["messages"], add_generation_prompt=True)["input_ids"]
        with torch.no_grad():
            greedy = network.generate(torch.tensor([prompt]), max_new_tokens=6, do_sample=False)[0].tolist()
        generating, count = body | {"max_tokens": 6, "temperature": 0}, len(greedy) - len(prompt)

        (choice,) = (await view.complete(generating))["choices"]
        compare(choice[STATES], greedy[:-1], count, readout)
        assert choice["logprobs"] is None
        pieces = await streamed(view, generating)
        assert [STATES in piece for piece in pieces] == [False] * (len(pieces) - 1) + [True]
        compare(pieces[-1][STATES], greedy[:-1], count, readout)

        if stop := next(filter(str.isalpha, choice["message"]["content"]), None):
            stopped = await view.complete(generating | {"stop": [stop]})
            kept = stopped["usage"]["completion_tokens"]
            compare(stopped["choices"][0][STATES], greedy[: len(prompt) + kept - 1], kept, readout)

        sampling = generating | {"temperature": 2.0}
        for index, sampled in enumerate((await view.complete(sampling | {"n": 3, "seed": 0}))["choices"]):
            (alone,) = (await view.complete(sampling | {"seed": index}))["choices"]
            np.testing.assert_allclose(sampled[STATES], alone[STATES], atol=1e-3 * np.abs(alone[STATES]).max())

        compare((await view.score_next(body, [{5}, {6}])).states, prompt, 1, readout)
        reply = "Paris, où " * 3 + "no."
        entries, rows = await view.score_reply(body, reply, 2)
        tokens = tokenizer.encode(reply, add_special_tokens=False)
        assert len(entries) == len(tokens)
        compare(rows, prompt + tokens, len(tokens) + 1, readout)

        plain = view.with_readout(None)
        assert STATES not in (await plain.complete(generating))["choices"][0]
        assert (await plain.score_next(body, [{5}])).states is None
        assert (await plain.score_reply(body, reply, 2)).states is None

    # The readouts share steps, and the long prompt takes several.
    readouts = [RAW, Readout(weights(3, depths)), Readout(weights(1, depths[-1:]))]
    questions = ["Why?", "Why is the sky " + "so " * 100 + "blue?"]
    await asyncio.gather(*(check(question, readout) for question in questions for readout in readouts))
