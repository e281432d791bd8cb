"""Links, ids, numbers and values, held exactly against a request's sources."""

import json

import pytest

from knowsvc.signals.exact import Exact
from knowsvc.signals.leaves import Leaves
from knowsvc.signals.places import support_of
from knowsvc.tasks import Prompt
from tests.support.chat import user
from tests.support.drafts import evidence_of

ARTICLE = (
    "Take 5 mg of Hydroxyzine for thirty days. It costs $1,249.50 and keeps at -18 degrees. Order it as RX-2041 at "
    "https://www.shop.example/order/ or from help@shop.example. We have sold 48,712 boxes."
)
FAULTS = [name for name, direction in Exact.directions.items() if direction < 0 and "question" not in name]
INVOICE = [
    "Invoice A-0042 from Müller & Söhne GmbH",
    "Date: 05.03.2024",
    "Due date: 4 April 2024",
    "Subtotal: 1.050,00 €",
    "Total: 1.249,50 €",
    "Paid: 1.249,50 €",
    "Boxes: twelve",
]


def exact(reply, question="Tell me about it.", documents=({"text": ARTICLE},)):
    evidence = evidence_of(Prompt(user(question), documents, has_documents=True), reply, "grounded")
    return Exact().read(evidence.claims[0], evidence)


def faults(*given, **more):
    signals = exact(*given, **more)
    return [name.removeprefix("exact_") for name in FAULTS if signals[name]]


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("Take 5 mg for 30 days [1].", []),
        ("It is a 30-day course.", []),
        ("It costs $1249.5.", []),
        ("Keep it at −18 degrees.", []),
        ("See [the form](http://shop.example/order) or write to Help@shop.example.", []),
        ("Order **RX-2041**.", []),
        ("Take 5 g.", ["other_unit"]),
        ("Take it for 30 weeks.", ["other_unit"]),
        ("It costs €1,249.50.", ["other_unit"]),
        ("Keep it at 18 degrees.", ["other_sign"]),
        ("Take 6 mg.", ["missing_number"]),
        ("Order RX-2014.", ["missing_id"]),
        ("See [the form](https://shop.example/orders).", ["missing_link"]),
        ("Write to sales@shop.example.", ["missing_link"]),
        ("Take some Hydroxychloroquine.", ["missing_name"]),
    ],
)
def test_what_the_sources_lack_is_named(reply, expected):
    assert faults(reply) == expected


def test_a_rounded_number_and_one_from_the_question_are_not_missing():
    rounded, asked = exact("About 49,000 boxes were sold."), exact("No, 45 days is too long.", "For 45 days?")
    assert (rounded["exact_rounded_number"], rounded["exact_missing_number"]) == (1, 0)
    assert (asked["exact_asked_number"], asked["exact_missing_number"]) == (1, 0)
    assert faults("About 60,000 boxes were sold.") == ["missing_number"]


def test_an_empty_retrieval_bears_nothing_out():
    assert faults("Take 5 mg.", documents=()) == ["no_sources", "missing_number"]


def leaf(name, value):
    """Its signals, and the line that it names as its place."""
    text = "\n".join(INVOICE)
    evidence = evidence_of(Prompt(user(text), schema={}), json.dumps({name: value}), "fields")
    (claim,) = evidence.claims
    support = support_of(claim.leaf, evidence)
    return Leaves().read(claim, evidence), support and text[support.start : support.end]


@pytest.mark.parametrize(
    ("name", "value", "line"),
    [
        ("number", "A-0042", 0),
        ("vendor", "müller & söhne", 0),
        ("date", "2024-03-05", 1),
        ("dueDate", "2024-04-04", 2),
        ("total", 1249.5, 4),
        ("amount_paid", "1249.50", 5),
        ("boxes", 12, 6),
    ],
)
def test_a_value_is_found_however_the_source_writes_it(name, value, line):
    signals, place = leaf(name, value)
    assert (signals["leaf_found"], signals["leaf_stray"], place) == (1, 0, INVOICE[line])


@pytest.mark.parametrize(
    "value", ["A-0043", "Söhne Müller", "2024-05-03", "2023-03-05", 1249, 10**400, "?"], ids=lambda v: str(v)[:12]
)
def test_a_value_that_is_only_like_one_in_the_source_is_stray(value):
    signals, place = leaf("value", value)
    assert (signals["leaf_found"], signals["leaf_stray"], place) == (0, 1, None)


def test_a_neighbours_value_stands_beside_another_name():
    (right, _), (neighbours, place) = leaf("total", 1249.5), leaf("total", 1050)
    assert (right["leaf_name_there"], right["leaf_name_elsewhere"]) == (1, 0)
    assert (neighbours["leaf_name_there"], neighbours["leaf_name_elsewhere"], place) == (0, 1, INVOICE[3])
