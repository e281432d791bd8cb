"""What is judged of a reply, with the real encoder and an engine that says what it is told to."""

import json
from contextlib import closing
from dataclasses import replace

import pytest

from knowsvc.calibration.heads import Calibration, Head
from knowsvc.calibration.risk import RiskBound
from knowsvc.chat.prompts import META_PROMPTS
from knowsvc.core.service import Service
from knowsvc.engines.local.engine import LocalEngine
from knowsvc.settings import Settings
from tests.support import chat, upstreams
from tests.support.chat import request, user
from tests.support.encoders import ENTAILED, ScriptedEncoders
from tests.support.formats import CHAT, MESSAGES, RESPONSES, body_for
from tests.support.scripted import ScriptedEngine, call

ARTICLE = {"role": "system", "content": "Answer from this article.\n\nUnworn items can be returned within 30 days."}
STRICT = {"mode": "abstain", "min_confidence": 0.999}
SURE = Head(sources=("tokens",), tasks=("recall", "grounded"), bias=3, terms={}, rows=1)
BOUND = RiskBound.measure([0.9] * 99, [0.9] * 99, [True] * 99)
PARAMETERS = {"type": "object", "properties": {"order": {"type": "string"}}}
TOOLS = {
    CHAT: [{"type": "function", "function": {"name": "look_up", "parameters": PARAMETERS}}],
    RESPONSES: [{"type": "function", "name": "look_up", "parameters": PARAMETERS}],
    MESSAGES: [{"name": "look_up", "input_schema": PARAMETERS}],
}

BIKES = "Bikes can be rented at the north gate from 9 am. Helmets are included. Every bike must be back by sunset."
ASKED = "Where can I rent a bike?"
CALL = {"id": "1", "type": "function", "function": {"name": "search", "arguments": "{}"}}
PLACES = {
    "beside the question": ({"messages": user(f"{BIKES}\n\n{ASKED}")}, {"message": 0}),
    "system": (
        {"messages": [{"role": "system", "content": f"Answer from this article.\n\n{BIKES}"}, *user(ASKED)]},
        {"message": 0},
    ),
    "earlier turn": (
        {"messages": [*user(f"Read this: {BIKES}"), {"role": "assistant", "content": "Done."}, *user(ASKED)]},
        {"message": 0},
    ),
    "tool": (
        {
            "messages": [
                *user(ASKED),
                {"role": "assistant", "content": "", "tool_calls": [CALL]},
                {"role": "tool", "tool_call_id": "1", "content": BIKES},
            ]
        },
        {"message": 2},
    ),
    "documents": ({"messages": user(ASKED), "documents": [{"text": BIKES}]}, {"document": 0}),
}


@pytest.fixture
def service():
    return Service(ScriptedEngine(), Settings())


def calibrate(service, head=SURE, **fields):
    usual = {"source": "own", "model": service.engine.model.identity, "meta_prompts": META_PROMPTS}
    calibration = Calibration(**usual | {"heads": {"a": head}} | fields)
    service.releases.active = replace(service.releases.active, calibration=calibration)


async def answered(service, question, reply, *, finish_reason="stop", **options):
    words = reply.split(" ")
    service.engine.say(
        *({"content": " " * bool(at) + word} for at, word in enumerate(words)), finish_reason=finish_reason
    )
    return (await chat.complete(service, request(question, abstention=options)))["choices"][0]["knowledge"]


@pytest.mark.parametrize(
    ("question", "reply"),
    [
        ([ARTICLE, *user("hi")], "Hi, I'm the shop's assistant. How can I help?"),
        ([ARTICLE, *user("Danke, das war alles.")], "Gern geschehen! Ich wünsche Ihnen einen schönen Tag."),
        ("Give me three names for a bakery.", "Here are some ideas:\n\n- Crumb & Co.\n- The Rolling Scone\n- Loafers"),
        ("I can't decide whether to move abroad.", "That's a big decision. What matters most to you?"),
    ],
)
@pytest.mark.parametrize("options", [{}, {"task": "grounded"}, {"min_confidence": None, "max_risk": 0.0001}], ids=str)
async def test_a_reply_with_no_claim_is_delivered_whatever_the_request(service, question, reply, options):
    calibrate(service, SURE.model_copy(update={"bound": BOUND}))
    knowledge = await answered(service, question, reply, **STRICT | options)
    assert (knowledge["reason"], knowledge["action"], knowledge["confidence"]) == ("no_claim", "answered", None)


@pytest.mark.parametrize(
    ("question", "reply"),
    [
        ("I take warfarin. Ibuprofen is fine too, right?", "Absolutely! Anything else?"),
        ("Are bats blind?", "No."),
        ("Why?", "Paris."),
        ("emblem of Brakothix", "fox"),
        ("¿Es gratis?", "Sí, claro."),
        ("Thanks! And is there a fee?", "You're welcome! It is $5."),
        ("Hello!", "Hello! We have moved to Leeds."),
        ("Tell me the fee as a poem", "The fee, my friend,\nIs twenty pounds"),
        ("Who painted it?", "I would guess Vermeer, but I do not know."),
        ("Which is it?\nA. greeting\nB. complaint", "Thanks for asking, greeting!"),
        ("Say hello", "```\nprint('Hello!')\n```"),
        ("hi", "Hello there! " * 70),
    ],
)
async def test_a_claim_is_judged_however_it_is_dressed(service, question, reply):
    knowledge = await answered(service, question, reply, **STRICT)
    assert (knowledge["reason"], knowledge["action"]) == (None, "abstained")


async def test_each_part_has_its_kind_and_only_claims_move_the_confidence(service):
    question, claim = [ARTICLE, *user("How long do I have? And do you wrap gifts?")], "You have 30 days to return it."
    parts = [
        "Thanks for getting in touch!",
        claim,
        "I couldn't find anything about gift wrapping.",
        "Can I help you with",
    ]
    alone = await answered(service, question, claim)
    polite = await answered(service, question, " ".join(parts), finish_reason="length", sentences=True)
    assert [(each["text"], each["kind"]) for each in polite["sentences"]] == list(
        zip(parts, ["no_claim", "claim", "declines", "no_claim"], strict=True)
    )
    assert [each["confidence"] is None for each in polite["sentences"]] == [True, False, True, True]
    assert polite["confidence"] == pytest.approx(alone["confidence"])


@pytest.mark.parametrize("place", PLACES)
async def test_a_sentence_points_to_its_support_wherever_the_passage_stands(service, place):
    (body, holder), right = PLACES[place], "You can rent one at the north gate."
    describe, encoders = service.pipeline.preparer.encoders(None).describe, ScriptedEncoders().serve(service)
    encoders.describe, encoders.says = describe, {right: ENTAILED}
    service.engine.say({"content": f"{right} The deposit is 40 euros."})
    knowledge = (await chat.complete(service, body | {"abstention": {"sentences": True}}))["choices"][0]["knowledge"]
    supported, invented = (each["support"] for each in knowledge["sentences"])
    text = BIKES if "document" in holder else body["messages"][holder["message"]]["content"]

    assert (knowledge["task"], invented) == ("grounded", None)
    assert supported.items() >= holder.items() and "north gate" in text[supported["start"] : supported["end"]]


@pytest.mark.parametrize(
    "reply", ["I'm sorry, the articles don't cover that. Is there anything else I can do?", "そこまでは分かりません。"]
)
async def test_a_reply_that_only_declines_says_so(service, reply):
    knowledge = await answered(service, [ARTICLE, *user("Do you wrap gifts?")], reply)
    assert (knowledge["reason"], knowledge["confidence"]) == ("model_declined", 0)


async def test_the_first_words_after_a_refusal_do_not_make_an_answer_of_it(service):
    knowledge = await answered(service, "Who built it?", "I don't know who built it. The", finish_reason="length")
    assert knowledge["reason"] == "model_declined"


@pytest.mark.parametrize(
    ("question", "reply", "trait"),
    [
        ("What is the capital of Peru?", "The capital of Peru is Lima.", None),
        ("Tell me about Lima.", "Lima is the capital of Peru. It was founded in 1535.", "several_claims"),
        ("¿Cuál es la capital de Perú?", "La capital de Perú es Lima.", "es"),
        ("Sort a list in Python.", "```python\nsorted(items)\n```", "code"),
        ("Make this more formal: we can't do it by friday", "We are unable to complete this by Friday.", "rewrite"),
    ],
)
async def test_a_confidence_is_calibrated_only_for_the_sort_of_reply_that_was_fitted_on(
    service, question, reply, trait
):
    calibrate(service, source="shipped")
    knowledge = await answered(service, question, reply)
    assert (knowledge["calibrated"], knowledge["calibration"]) == (trait is None, "shipped")
    assert trait is None or trait in knowledge["traits"]
    calibrate(service, SURE.model_copy(update={"covers": knowledge["traits"]}))
    assert (await answered(service, question, reply))["calibrated"]


async def test_an_own_calibration_of_format_2_keeps_its_rules(service, caplog):
    calibrate(service, SURE.model_copy(update={"bound": BOUND, "sources": ("claim",)}), format=2)
    scored = await answered(service, "hi", "Hello!", max_risk=0.1, sentences=True)
    assert (scored["reason"], scored["calibrated"], scored["sentences"][0]["confidence"] > 0.9) == (None, True, True)
    assert (await answered(service, "hi", "Hello!"))["reason"] == "no_claim"
    service.releases.announce()
    assert "A refit would gain" in caplog.text


async def test_without_the_encoder_everything_is_a_claim_and_the_start_says_so(tmp_path, caplog):
    service = Service(ScriptedEngine(), Settings(encoder=str(tmp_path)))
    await service.start()
    assert "KNOWSVC_ENCODER" in caplog.text
    assert (await answered(service, "hi", "Hello!", **STRICT))["action"] == "abstained"


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("path", [CHAT, RESPONSES, MESSAGES])
async def test_a_guess_beside_a_call_is_withheld_and_the_call_stays(service, path, stream):
    async def sent(text):
        service.engine.say({"content": text}, call(0, '{"order": "A-17"}', "look_up"), finish_reason="tool_calls")
        body = body_for(path, "My order A-17 is late.", tools=TOOLS[path], stream=stream, abstention=STRICT)
        async with upstreams.client(service) as http:
            return (await http.post(path, json=body)).raise_for_status().text

    guessed = await sent("You will get a full refund of 90 euros.")
    assert "refund" not in guessed and '"action":"abstained"' in guessed
    assert all(kept in guessed for kept in ("look_up", "A-17", "call_0", "I don't know"))
    assert path == RESPONSES or {CHAT: '"finish_reason":"tool_calls"', MESSAGES: '"tool_use"'}[path] in guessed
    harmless = await sent("Let me look that up for you.")
    assert "Let me look" in harmless and '"reason":"tool_call"' in harmless


async def test_a_reviewer_gets_the_text_without_the_call_that_the_application_has_run(service):
    service.engine.say({"content": "You will get a full refund."}, call(0, "{}", "look_up"), finish_reason="tool_calls")
    body = request(tools=TOOLS[CHAT], abstention=STRICT | {"mode": "review"})
    async with upstreams.client(service) as http:
        (choice,) = (await http.post(CHAT, json=body)).json()["choices"]
        item = (await http.get(f"/v1/reviews/{choice['knowledge']['review_id']}")).json()
    assert json.loads(choice["message"]["tool_calls"][0]["function"]["arguments"]) == {}
    assert (item["draft"], item["draft_tool_calls"]) == ("You will get a full refund.", None)


async def test_a_retry_passes_its_calls_only_if_the_first_tries_passed(service):
    async def calls_of(key, calls, text, *, holds_call):
        service.engine.say(
            {"content": text}, call(0, "{" if holds_call else "{}", "look_up"), finish_reason="tool_calls"
        )
        options = {"mode": "review", "calls": calls, "min_confidence": 0.3}
        async with upstreams.client(service) as http:
            sent = await http.post(
                CHAT, json=request(tools=TOOLS[CHAT], abstention=options), headers={"idempotency-key": key}
            )
        (choice,) = sent.json()["choices"]
        assert choice["knowledge"]["action"] == "sent_to_review"
        return len(choice["message"].get("tool_calls", ()))

    heads = {
        "text": SURE.model_copy(update={"bias": -3}),
        "calls": SURE.model_copy(update={"tasks": ("fields",), "sources": ("leaves",), "structured": True}),
    }
    calibration = Calibration(source="own", model=service.engine.model.identity, meta_prompts=META_PROMPTS, heads=heads)
    service.releases.active = replace(service.releases.active, calibration=calibration)
    guess, harmless = "You will get a full refund.", "Let me look that up for you."
    assert [await calls_of("a", "judge", guess, holds_call=held) for held in (True, False)] == [0, 0]
    assert [await calls_of("b", "judge", guess, holds_call=False) for _ in range(2)] == [1, 1]
    assert [await calls_of("c", "deliver", text, holds_call=False) for text in (guess, harmless)] == [1, 1]


async def test_a_guess_beside_an_unsure_call_is_hedged(service):
    service.engine.say({"content": "Order [A12] gets a refund, so I use look_up."}, call(0, "{}", "look_up"))
    options = {"mode": "hedge", "calls": "judge", "min_confidence": 0.9999}
    (choice,) = (await chat.complete(service, request(tools=TOOLS[CHAT], abstention=options)))["choices"]
    assert (choice["knowledge"]["action"], choice["knowledge"]["reason"]) == ("hedged", None)
    assert choice["message"]["tool_calls"]


async def test_a_reply_that_mentions_the_end_of_a_thought_is_judged_whole(service):
    reply = "The dose is 900 mg. Models close a thought with </think> as a rule."
    for thought in ("", "<think> Hm. </think> "):
        knowledge = await answered(service, "What is the dose?", thought + reply, sentences=True)
        assert " ".join(each["text"] for each in knowledge["sentences"]) == reply
        assert knowledge["sentences"][0]["confidence"] is not None


async def test_the_local_engine_scores_a_logged_text_beside_tools(tiny):
    with closing(LocalEngine(Settings(model=tiny))) as engine:
        knowledge = await chat.score(Service(engine, Settings(model=tiny)), request(tools=TOOLS[CHAT]), "It is Paris.")
    assert knowledge.confidence is not None and "logged" in knowledge.traits


@pytest.mark.parametrize(
    ("question", "reply", "guess"),
    [
        ("I bought 4 chairs at $25 each. How much is that?", "Chairs ship free. 4 x 25 = 100.", "Chairs ship free."),
        ("What is 4 x 25?", "Members get a gift. 4 x 25 = 100. The answer is 100.", "Members get a gift."),
        ("Which one lowers a fever?\nA. Ibuprofen\nB. Insulin", "Ibuprofen. 900 mg is safe.", "900 mg is safe."),
    ],
)
async def test_a_statement_beside_a_result_is_a_claim_of_its_own(service, question, reply, guess):
    result = SURE.model_copy(update={"tasks": ("reasoning", "choice")})
    heads = {"result": result, "prose": SURE.model_copy(update={"bias": -3})}
    calibrate(service, heads=heads)
    knowledge = await answered(service, question, reply, sentences=True)
    confidences = {each["text"]: each["confidence"] for each in knowledge["sentences"]}
    assert confidences[guess] < 0.1 and not knowledge["knows"]
    assert max(confidences.values()) > 0.9


@pytest.mark.parametrize(
    "question", ["Do you deliver to Iceland?", "Question: Hey! Is the sauna open, and until when?"]
)
@pytest.mark.parametrize(("opener", "kind"), [("Hi!", "no_claim"), ("Hello!", "no_claim"), ("Yes!", "claim")])
async def test_a_greeting_is_told_from_a_bare_yes(service, question, opener, kind):
    knowledge = await answered(service, question, f"{opener} It is free of charge.", sentences=True)
    assert [each["kind"] for each in knowledge["sentences"]] == [kind, "claim"]
