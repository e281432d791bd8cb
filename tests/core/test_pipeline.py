"""Faults and odd replies, injected into a real engine that runs a tiny model."""

import json
import math
from contextlib import closing
from dataclasses import replace

import httpx
import pytest

from knowsvc.calibration import prior
from knowsvc.calibration.heads import Calibration, Head, Term, best_head
from knowsvc.chat.prompts import META_PROMPTS
from knowsvc.core.service import Service
from knowsvc.engines.base import logprob_entry
from knowsvc.engines.local.engine import LocalEngine
from knowsvc.entrypoints.api.app import create_app
from knowsvc.errors import EngineError
from knowsvc.settings import Settings
from knowsvc.signals.probes import PoolWeights, Probe, Probes
from tests.support import chat
from tests.support.chat import EVERY_MODE, KNOWN, request, user
from tests.support.tiny import TEMPLATE, tiny_model

TOP = [("x", -1.0 - rank) for rank in range(6)]


@pytest.fixture
def service(tiny):
    with closing(LocalEngine(Settings(model=tiny))) as engine:
        yield Service(engine, Settings(model=tiny))


def reply_with(service, tokens, **message):
    async def complete(_):
        entries = [logprob_entry(text, logprob, TOP) for text, logprob in tokens]
        content = {"role": "assistant", "content": "".join(text for text, _ in tokens), **message}
        choice = {"index": 0, "message": content, "logprobs": {"content": entries}, "finish_reason": "repetition"}
        return {"choices": [choice]}

    service.engine.complete = complete


async def post(service, **fields):
    async with httpx.AsyncClient(
        transport=httpx.ASGITransport(create_app(service)), base_url="http://localhost"
    ) as http:
        return await http.post("/v1/chat/completions", json=request(**fields))


async def choice_of(service, **fields):
    return json.loads((await post(service, **fields)).text, parse_constant=pytest.fail)["choices"][0]


async def test_an_uncalibrated_model_says_so_and_uses_the_prior(service, caplog):
    await service.start()
    assert "knowsvc calibrate" in caplog.text
    reply_with(service, [("Pa", math.log(0.9)), ("ris", math.log(0.4))])
    choice, head = await choice_of(service), best_head(prior.heads(), "recall", ["meta", "shape", "tokens"])
    assert choice["knowledge"]["confidence"] == head.confidence(choice["knowledge"]["signals"])
    assert (choice["knowledge"]["calibrated"], choice["knowledge"]["calibration"]) == (False, None)
    assert choice["finish_reason"] == "length"


@pytest.mark.parametrize("logprob", [None, math.nan, math.inf, -math.inf, -9999.0])
async def test_a_broken_logprob_fails_closed_in_valid_json(service, logprob):
    reply_with(service, [("Pa", -0.1), ("ris", logprob)])
    choice = await choice_of(service, logprobs=True)
    knowledge = choice["knowledge"]
    assert (knowledge["knows"], knowledge["confidence"], knowledge["reason"]) == (False, None, "logprobs_unavailable")
    assert [entry["logprob"] for entry in choice["logprobs"]["content"]] == [-0.1, -9999]


@pytest.mark.parametrize("fault", [[math.nan, -1], [-9999.0, -9999.0], [0.0, 0.0], EngineError("lost")])
async def test_a_failed_meta_pass_is_done_without_unless_it_is_to_decide_early(service, fault):
    async def score_next(*_):
        if isinstance(fault, Exception):
            raise fault
        return fault, None

    service.engine.score_next = score_next
    reply_with(service, [("Paris", -0.1)])
    after = (await choice_of(service))["knowledge"]
    without = (await choice_of(service, abstention={"meta": False}))["knowledge"]
    assert (after["reason"], after["confidence"]) == (None, without["confidence"])
    assert after["signals"] == without["signals"] | {"pass_failed": 1, "meta_pass_failed": 1}
    flagged, held = [await choice_of(service, abstention={"mode": m, "decide": "early"}) for m in ("flag", "abstain")]
    assert flagged["message"]["content"] == "Paris"
    assert (flagged["knowledge"]["reason"], flagged["knowledge"]["confidence"]) == ("meta_pass_failed", None)
    assert held["knowledge"]["action"] == "abstained"


async def test_parsed_reasoning_is_not_scored_and_never_leaves_a_withheld_answer(service):
    tokens = [("<think>", -0.1), ("Paris", -5.0), ("</think>", -0.1), ("Paris", -0.2), ("<|end|>", -3.0)]
    reply_with(service, tokens, content="Paris", reasoning="Paris")
    assert (await choice_of(service))["knowledge"]["signals"]["mean_logprob"] == -0.2
    withheld = await post(service, abstention={"mode": "abstain", "min_confidence": 1})
    assert (withheld.headers["x-knowsvc-action"], "Paris" in withheld.text) == ("abstained", False)
    hidden = await choice_of(service, include_reasoning=False, logprobs=True)
    assert ("reasoning" in hidden["message"], hidden["logprobs"]) == (False, None)


@pytest.mark.parametrize("abstention", EVERY_MODE, ids=str)
async def test_a_tool_call_is_delivered_in_every_mode(service, abstention):
    calls = [{"id": "1", "type": "function", "function": {"name": "look_up", "arguments": "{}"}}]
    reply_with(service, [], tool_calls=calls)
    options = abstention | {"synthetic": True}
    choice = await choice_of(service, abstention=options, tools=[{"type": "function", "function": {"name": "look_up"}}])
    assert choice["message"]["tool_calls"] == calls
    assert choice.get("knowledge", {}).get("reason") == (None if abstention["mode"] == "off" else "tool_call")


async def test_the_meta_pass_sees_no_answer_and_no_option_of_sampling(service):
    seen, score_next = [], service.engine.score_next
    service.engine.score_next = lambda meta, *rest: seen.append(meta) or score_next(meta, *rest)
    await post(service, stop=["x"], seed=4, cache_salt="tenant", chat_template_kwargs={"enable_thinking": True})
    assert seen == [
        {
            "messages": user(f"{KNOWN}\n\nDo you know? Yes or No."),
            "cache_salt": "tenant",
            "chat_template_kwargs": {"enable_thinking": True},
        }
    ]


async def test_a_strict_template_gets_a_meta_pass_that_it_accepts(tmp_path):
    strict = (
        "{% for m in messages %}{% if m.role == 'system' or m.role == 'user' and not loop.first "
        "and loop.previtem.role != 'assistant' %}{{ raise_exception('Roles must alternate') }}{% endif %}{% endfor %}"
    )
    settings = Settings(model=tiny_model(tmp_path / "model", template=strict + TEMPLATE + "<think>"))
    with closing(LocalEngine(settings)) as engine:
        service = Service(engine, settings)
        for messages in (user(KNOWN), [*user(KNOWN), {"role": "tool", "content": "Paris"}]):
            assert "meta_yes" in (await choice_of(service, question=messages))["knowledge"]["signals"]
        refused = await post(service, question=[{"role": "system", "content": "Hi"}])
    assert (refused.status_code, "Roles must alternate" in refused.text) == (400, True)


async def test_a_stream_that_breaks_ends_in_an_error_and_leaks_no_held_text(service):
    async def stream(_):
        yield {"choices": [{"index": 0, "delta": {"content": "secret draft"}, "finish_reason": None}]}

    service.engine.stream = stream
    text = (await post(service, stream=True, abstention=True)).text
    assert "secret draft" not in text
    assert "ended before its answer did" in json.loads(text.split("\n\n")[0].removeprefix("data: "))["error"]["message"]


async def test_an_engine_without_top_logprobs_stops_the_start(service):
    complete = service.engine.complete
    service.engine.complete = lambda body: complete({**body, "top_logprobs": 0})
    with pytest.raises(EngineError, match="does not return the top logprobs"):
        await service.start()


@pytest.mark.parametrize(
    "after", [[("<|im_end|>", -0.01)], [("\n", -0.01), ("end", -0.01)]], ids=["end token", "stop string"]
)
async def test_a_short_answer_is_not_mistaken_for_what_ends_it(service, after):
    reply_with(service, [("d", -2.5), *after], content="d")
    assert (await choice_of(service))["knowledge"]["signals"]["mean_logprob"] == -2.5


async def test_reasoning_that_the_template_opened_is_no_answer_until_it_is_closed(tmp_path):
    settings = Settings(model=tiny_model(tmp_path, template=TEMPLATE.replace("assistant\n", "assistant\n<think>\n")))
    with closing(LocalEngine(settings)) as engine:
        service = Service(engine, settings)
        reply_with(service, [("Let me", -0.1), (" see", -0.1)])
        assert (await choice_of(service))["knowledge"]["reason"] == "empty_answer"
        reply_with(service, [("Let me", -0.1), ("</think>", -0.1), ("Paris", -0.7)])
        assert (await choice_of(service))["knowledge"]["signals"]["mean_logprob"] == -0.7


async def test_options_that_would_hold_up_every_other_request_are_refused(service):
    for fields, cause in (({"stop": ["x"] * 33}, "stop"), ({"n": 128, "question": "why " * 100}, "n above")):
        response = await post(service, **fields)
        assert (response.status_code, cause in response.text) == (400, True)


async def test_a_logged_replys_sentences_are_offsets_into_the_text_as_it_was_sent(service):
    response = "It ends at <|end|> or <|start|> here. Then <|end|> comes again."
    knowledge = await chat.score(service, request(abstention={"sentences": True}), response)
    expected = ["It ends at <|end|> or <|start|> here.", "Then <|end|> comes again."]
    assert [each.text for each in knowledge.sentences] == expected
    assert [response[each.start : each.end] for each in knowledge.sentences] == expected


async def test_fields_that_we_do_not_know_pass_through_untouched(service):
    sent, unknown = [], {"novel": {"a": [1, None, 2.5]}}

    async def complete(body):
        sent.append(body)
        return {"choices": [{"index": 0, "message": {"content": "Hi", **unknown}, **unknown}], **unknown}

    service.engine.complete = complete
    for mode in ("flag", "off"):
        reply = (await post(service, abstention={"mode": mode}, **unknown)).json()
        for holder in (sent[-1], reply, reply["choices"][0], reply["choices"][0]["message"]):
            assert holder["novel"] == unknown["novel"]


async def test_markup_and_citations_are_none_of_a_claims_words(service):
    async def signals(*tokens):
        reply_with(service, [("It is", -0.1), *tokens, (".", -0.1)])
        found = (await choice_of(service, documents=[{"text": "It is Paris."}]))["knowledge"]["signals"]
        return {name: value for name, value in found.items() if "mean_" in name or "min_" in name or "regret" in name}

    plain, marked = (
        await signals((" Paris", -0.3)),
        await signals((" **", -6), ("Paris", -0.3), ("**", -2), (" [1]", -9)),
    )
    assert plain.pop("mean_logprob") > marked.pop("mean_logprob")
    assert plain == pytest.approx(marked, abs=1e-6) and plain["token_min_logprob"] < 0


async def test_a_check_pass_that_no_head_reads_may_fail(service):
    score_next = service.engine.score_next

    async def only_meta(body, groups):
        if "Check this statement" in body["messages"][-1]["content"]:
            raise EngineError("lost")
        return await score_next(body, groups)

    service.engine.score_next = only_meta
    reply_with(service, [("Paris", -0.1)])
    knowledge = (await choice_of(service, abstention={"check": True}))["knowledge"]
    assert (
        knowledge["reason"] is None and knowledge["signals"]["pass_failed"] and "check_yes" not in knowledge["signals"]
    )


async def test_an_answer_whose_states_are_lost_gets_the_head_without_them(service):
    model = service.engine.model
    probe = Probe(bias=1, pools={"last": PoolWeights(depth=model.default_depth, weights=[0] * model.state_width)})
    heads = {
        "after": Head(sources=("tokens",), bias=0, terms={}, rows=1),
        "probe": Head(
            sources=("tokens", "probe"), bias=0, terms={"state_probe": Term(weight=3, low=0, high=1)}, rows=1
        ),
    }
    calibration = Calibration(source="own", model=model.identity, meta_prompts=META_PROMPTS, heads=heads)
    service.releases.active = replace(
        service.releases.active, calibration=calibration, probes=Probes({"recall": probe})
    )
    assert (await chat.score(service, request(), "Paris")).confidence > 0.9
    reply_with(service, [("Paris", -0.1)])
    knowledge = (await choice_of(service))["knowledge"]
    assert (knowledge["confidence"], knowledge["calibrated"]) == (0.5, True)
