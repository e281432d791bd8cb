import math
import random

import pytest

from knowsvc.chat.draft import Draft
from knowsvc.engines.base import logprob_entry
from knowsvc.signals.base import Evidence
from knowsvc.signals.options import probabilities
from knowsvc.tasks import Layout, Prompt, task_of
from tests.support.chat import user

LABELS = ["card", "card_lost", "card_fee", "loan_rate", "loan_term", "other"]


def spread(steps, labels=LABELS, listed=()):
    """Each step is the token that was written, and every top token's probability."""
    entries = [
        logprob_entry(text, math.log(top[text]), [(other, math.log(p)) for other, p in top.items()])
        for text, top in steps
    ]
    draft = Draft("".join(text for text, _ in steps).removesuffix("<end>"), entries)
    layout, task = Layout("choice", options=tuple(labels or listed)), task_of("choice", has_labels=bool(labels))
    return probabilities(Evidence(Prompt(user("Which?"), choices=labels), layout, task, draft))


def test_labels_that_share_their_first_tokens_are_told_apart_where_they_part():
    steps = [("card", {"card": 0.7, "loan": 0.2}), ("_", {"_": 0.5, "<end>": 0.5}), ("lost", {"lost": 0.6, "f": 0.4})]
    expected = {"card": 0.35, "card_lost": 0.21, "card_fee": 0.14, "loan_rate": 0.1, "loan_term": 0.1, "other": 0.1}
    assert spread(steps) == pytest.approx(expected)


@pytest.mark.parametrize("end", ["<end>", ""])
def test_the_end_token_decides_between_a_label_and_a_longer_one(end):
    found = spread([("card", {"card": 1.0}), (end, {end: 0.8, "_l": 0.2})])
    assert (found["card"], found["card_lost"], found["card_fee"]) == pytest.approx((0.8, 0.2, 0))


def test_listed_options_are_read_from_their_letters_and_texts_where_the_reply_names_one():
    listed = ("Leek", "Pear", "Basil")
    steps = [("It is", {"It is": 0.3}), (" B", {" B": 0.4, " Pear": 0.2, " A": 0.15, " Bas": 0.05, " the": 0.1})]
    assert spread(steps, (), listed) == pytest.approx({"Leek": 0.1875, "Pear": 0.75, "Basil": 0.0625})
    assert spread([("Hmm", {"Hmm": 0.9})], (), listed) == {}


def test_the_probabilities_always_add_up():
    draw = random.Random(0)
    for _ in range(200):
        label, steps, at = draw.choice(LABELS), [], 0
        while at < len(label):
            size = draw.randint(1, 4)
            pieces = {each[at : at + draw.randint(1, 4)] for each in LABELS if each.startswith(label[:at])}
            top = {piece: draw.uniform(0.01, 0.14) for piece in sorted(pieces | {label[at : at + size]})}
            steps, at = [*steps, (label[at : at + size], top)], at + size
        found = spread(steps)
        assert list(found) == LABELS
        assert sum(found.values()) == pytest.approx(1)
        assert found[label] > 0
        assert min(found.values()) >= 0


def test_a_label_has_the_same_share_under_its_grammar_and_as_a_logged_reply():
    masked = [("loan", {"loan": 0.6, "card": 0.3, "other": 0.1}), ("_r", {"_r": 0.8, "_t": 0.2})]
    raw = [("loan", {"The": 0.9, "loan": 0.06, "card": 0.03, "other": 0.01}), ("_r", {"s": 0.5, "_r": 0.4, "_t": 0.1})]
    served = spread([*masked, ("ate", {"ate": 1.0}), ("<end>", {"<end>": 1.0})])
    assert served["loan_rate"] == pytest.approx(0.48)
    assert spread([*raw, ("ate", {"ate": 0.7, "isk": 0.3})]) == pytest.approx(served)


def test_a_logged_label_that_the_model_would_not_write_is_no_likelier_than_the_unseen_others():
    found = spread([("yes", {"I": 0.9, "The": 0.09, "yes": 1e-6})], ["yes", "no", "maybe"])
    assert list(found.values()) == pytest.approx([1 / 3] * 3)
