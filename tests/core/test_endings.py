"""How an upstream ends an answer, and what it counted of the prompt."""

import httpx
import pytest

from tests.support import upstreams
from tests.support.chat import request
from tests.support.formats import CHAT, MESSAGES, body_for
from tests.support.upstreams import chunks_of, counts, piece, streamed, whole

WITH_USAGE = {"stream": True, "stream_options": {"include_usage": True}}
ARTICLE = "Returns are free for thirty days, and sale items can only be exchanged. " * 400


async def post(answer, body, path=CHAT):
    async with upstreams.client(upstreams.fronting(answer)) as http:
        return await http.post(path, json=body)


def verdicts_in(chunks):
    return [choice["knowledge"] for chunk in chunks for choice in chunk["choices"] if "knowledge" in choice]


@pytest.mark.parametrize("mode", ["flag", "abstain", "review"])
@pytest.mark.parametrize("again", [{"delta": {}}, {"delta": {"content": ""}, "finish_reason": "stop"}])
async def test_an_empty_choice_beside_the_counts_is_no_second_answer(mode, again):
    last = {"choices": [{"index": 0, **again}], "usage": counts()}
    body = request(abstention={"mode": mode, "min_confidence": 0}, **WITH_USAGE)
    chunks = chunks_of(await post(lambda _: streamed({"choices": [piece("Paris", 0, "stop")]}, last), body))
    assert [each["action"] for each in verdicts_in(chunks)] == ["answered"]
    assert (len(chunks), chunks[-1]["choices"], chunks[-1]["usage"]) == (2, [], counts())


async def test_counts_that_come_with_the_last_piece_outlive_a_withheld_answer():
    only = {"choices": [piece("Paris", 0, "stop")], "usage": counts()}
    body = body_for(MESSAGES, stream=True, abstention={"mode": "abstain", "min_confidence": 1})
    events = chunks_of(await post(lambda _: streamed(only), body, MESSAGES))
    assert events[-2]["usage"]["input_tokens"] == 9


async def test_text_after_the_ending_is_an_error_and_is_never_sent_unjudged():
    chunks = [{"choices": [piece("Paris", 0, "stop")]}, {"choices": [piece(" or Lyon")]}]
    response = await post(lambda _: streamed(*chunks), request(stream=True))
    assert "went on after" in response.text and "Lyon" not in response.text


@pytest.mark.parametrize(
    ("reason", "cut_off"),
    [("stop", 0), ("eos", 0), *((each, 1) for each in ("length", "abort", "repetition", "content_filter"))],
)
async def test_an_answer_is_whole_only_if_the_model_ended_it(reason, cut_off):
    reply = httpx.Response(200, json={"choices": [whole("It is Paris", 0, reason)]})
    (choice,) = (await post(lambda _: reply, request())).json()["choices"]
    assert choice["knowledge"]["signals"]["is_cut_off"] == cut_off


@pytest.mark.parametrize("fields", [{}, {"stream": True}, WITH_USAGE], ids=["whole", "stream", "counted stream"])
@pytest.mark.parametrize("text", [ARTICLE, "退货在三十天内免费，特价商品只能换货。" * 600], ids=["English", "Chinese"])
async def test_a_prompt_that_the_upstream_shortened_fails_closed(fields, text):
    async def ask(prompt_tokens):
        def answer(body):
            if not body.get("stream"):
                return httpx.Response(200, json={"choices": [whole("30 days.")], "usage": counts(prompt_tokens)})
            pieces = ({"choices": [each]} for each in (piece("30 days."), piece("", 0, "stop")))
            if not body.get("stream_options", {}).get("include_usage"):
                return streamed(*pieces)
            return streamed(*pieces, {"choices": [], "usage": counts(prompt_tokens)})

        options = {"mode": "abstain", "min_confidence": 0}
        response = await post(answer, request(f"{text}\n\nHow long?", abstention=options, **fields))
        chunks = chunks_of(response) if fields else [response.json()]
        assert "knowsvc_" not in response.text
        assert ("usage" in chunks[-1]) == (fields != {"stream": True})
        (verdict,) = verdicts_in(chunks)
        return verdict["action"], verdict["reason"]

    assert await ask(2048) == ("abstained", "prompt_truncated")
    assert await ask(6000) == await ask(0) == ("answered", None)


async def test_a_long_prompts_choices_keep_their_order_where_a_chunk_holds_several():
    pieces = ([piece("Paris", 0, "stop"), piece("It is ", 1)], [piece("Paris", 1)], [piece(".", 1, "stop")])
    stream = streamed(*({"choices": each} for each in pieces))
    chunks = chunks_of(await post(lambda _: stream, request(ARTICLE, stream=True, n=2)))
    second = [choice["delta"]["content"] for chunk in chunks for choice in chunk["choices"] if choice["index"] == 1]
    assert "".join(second) == "It is Paris."


async def test_no_early_decision_rests_on_a_shortened_prompt():
    service = upstreams.fronting(None)
    reply = httpx.Response(200, json={"choices": [whole("Yes")], "usage": counts(2048)})
    service.engine.upstream._http._transport = httpx.MockTransport(lambda _: reply)
    options = {"mode": "abstain", "min_confidence": 0, "decide": "early"}
    async with upstreams.client(service) as http:
        (choice,) = (await http.post(CHAT, json=request(ARTICLE, abstention=options))).json()["choices"]
    assert (choice["knowledge"]["action"], choice["knowledge"]["reason"]) == ("abstained", "prompt_truncated")
