"""The reader itself, with its adapter and the prior, behind an engine that shows the same doubt on every word."""

import json

import numpy as np
import pytest
import torch
from transformers import DebertaV2Config, DebertaV2ForSequenceClassification

from knowsvc.core.service import Service
from knowsvc.engines.encoders import DEFAULT_READER
from knowsvc.engines.positions import keep_projections
from knowsvc.settings import Settings
from tests.support import chat
from tests.support.scripted import ScriptedEngine

pytestmark = pytest.mark.xdist_group("reader")

ARTICLE = (
    "Unworn items can be sent back within 30 days of delivery. A return label costs 4 euros. "
    "Members pay nothing for it. Gift cards cannot be returned."
)


async def verdict_on(reply, question, article=ARTICLE, **fields):
    engine = ScriptedEngine()
    engine.logprob = -0.2
    engine.say(*({"content": " " * bool(at) + word} for at, word in enumerate(reply.split(" "))))
    body = {"messages": [{"role": "user", "content": question}], "documents": [{"text": article}], **fields}
    answer = await chat.complete(Service(engine, Settings(reader=DEFAULT_READER)), body)
    return answer["choices"][0]["knowledge"]


def source_of(claim, article=ARTICLE):
    return article[claim["support"]["start"] : claim["support"]["end"]]


async def test_each_sentence_is_held_against_its_source():
    reply = "Sorry that they don't fit! You have a month to post them to us. The label will cost you 9 euros."

    verdict = await verdict_on(reply, "Can I return these shoes?", abstention={"sentences": True})

    apology, right, wrong = verdict["sentences"]
    assert (apology["kind"], apology["confidence"]) == ("no_claim", None)
    assert (right["problem"], source_of(right)) == (None, "Unworn items can be sent back within 30 days of delivery.")
    assert (wrong["problem"], wrong["support"]) == ("contradicted", None)
    assert verdict["confidence"] <= wrong["confidence"] < 0.3


@pytest.mark.parametrize(
    ("question", "right", "wrong"),
    [
        ("I'm a member. What do I pay for the label?", "It's free for you.", "A return label costs you 4 euros."),
        ("Kann ich einen Gutschein zurückgeben?", "Gutscheine nehmen wir nicht zurück.", "Ja, das können Sie."),
    ],
)
async def test_a_right_reply_in_other_words_is_known_and_its_twin_is_not(question, right, wrong):
    assert [(await verdict_on(reply, question))["knows"] for reply in (right, wrong)] == [True, False]


async def test_a_claim_that_the_sources_neither_hold_nor_deny_is_not_known():
    verdict = await verdict_on("Our warehouse is closed on Sundays.", "When can I drop a parcel off?")

    assert verdict["signals"]["reader_log_odds"] > -2
    assert verdict["confidence"] < 0.4


async def test_a_quotation_beside_the_answer_is_borne_out_whatever_was_asked():
    reply = "Gift cards cannot be returned. Unworn items can be sent back within 30 days of delivery."

    verdict = await verdict_on(reply, "Can I send back a gift card too?", abstention={"sentences": True})

    assert [source_of(each) for each in verdict["sentences"]] == [each["text"] for each in verdict["sentences"]]


async def test_a_neighbours_value_is_doubted_by_default():
    bill = "Seller: Harlow Timber\nBuyer: Pinecrest Joinery\nSubtotal: 1,050.00\nTotal: 1,249.50"
    json_mode = {"response_format": {"type": "json_object"}}
    replies = [json.dumps({"seller": name}) for name in ("Harlow Timber", "Pinecrest Joinery")]

    right, wrong = [await verdict_on(reply, "Extract the seller.", bill, **json_mode) for reply in replies]

    assert (right["knows"], wrong["fields"][0]["problem"]) == (True, "contradicted")


async def test_a_fields_number_is_found_in_any_notation_and_an_invented_one_is_doubted():
    bill = "Rechnung vom 3. April 2025. Netto 1.050,00 €, MwSt. 199,50 €, Gesamtbetrag 1.249,50 €."
    reply = json.dumps({"total": 1249.5, "tax": 73.2})
    fields = {"response_format": {"type": "json_object"}, "abstention": {"check": True}}

    verdict = await verdict_on(reply, "Extract the amounts.", bill, **fields)

    total, tax = verdict["fields"]
    assert "1.249,50" in source_of(total, bill)
    assert (total["problem"], tax["support"]) == (None, None)
    assert tax["confidence"] < 0.5 < total["confidence"]


def test_kept_projections_change_no_logit():
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_attention_heads": 2, "num_hidden_layers": 2}
    relative = {"relative_attention": True, "share_att_key": True, "pos_att_type": ["p2c", "c2p"]}
    config = DebertaV2Config(vocab_size=50, position_buckets=4, pooler_hidden_size=16, **sizes, **relative)
    torch.manual_seed(0)
    network = DebertaV2ForSequenceClassification(config).eval()
    # The first has as many tokens as there are positions.
    inputs = [torch.randint(1, 50, shape) for shape in ((1, 8), (3, 20))]
    before = [network(each).logits.detach() for each in inputs]

    keep_projections(network)

    for each, logits in zip(inputs, before, strict=True):
        np.testing.assert_allclose(network(each).logits.detach(), logits, atol=1e-7)
