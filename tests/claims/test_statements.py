"""A claim in words that stand alone, as the reader and the check pass get it."""

import json

import pytest

from knowsvc.claims import parts, statements
from knowsvc.tasks import Prompt
from tests.support.chat import user
from tests.support.drafts import evidence_of


def said(text, *, has_sources=True):
    return list(statements.of_parts(text, parts.split(text, "en"), has_sources=has_sources).values())


def test_a_tables_row_has_the_names_of_its_own_tables_columns():
    plans = "| Plan | Fee |\n|---|---|\n| **Basic** | $5 |\n| Pro | $9 |"
    towns = "| Town | Days |\n|---|---|\n| Leeds | 2 |"
    expected = ["Plan; Fee", "Plan: Basic; Fee: $5", "Plan: Pro; Fee: $9", "Town; Days", "Town: Leeds; Days: 2"]
    assert said(f"{plans}\n\n{towns}") == expected
    assert said(f"{plans}\n\nAnd so on.\n\n{towns}") == [*expected[:3], "And so on.", *expected[3:]]


def test_an_empty_cell_or_a_bar_inside_one_moves_no_column():
    assert said("|| Fee |\n|---|---|\n| A\\|B | $5 |\n|| $9 |")[1:] == ["A|B; Fee: $5", "Fee: $9"]


def test_a_lists_item_has_its_lead_in_and_what_follows_the_list_has_not():
    text = "You cannot return:\n\n- sale items\n- *opened* food\n\nShipping is free.\n\n1. Pack it.\n2. Send it."
    assert said(text) == [
        "You cannot return:",
        "You cannot return: sale items",
        "You cannot return: opened food",
        "Shipping is free.",
        "Pack it.",
        "Send it.",
    ]


@pytest.mark.parametrize("mark", [" [1]", " [1, 2]", "[ID:17]", "【4†fees】", " ##17$$", " (source: fees)", " [[3]]"])
def test_a_citation_is_no_part_of_a_claim_from_sources(mark):
    assert said(f"The fee is **4** euros{mark}.") == ["The fee is 4 euros."]


def test_without_sources_brackets_are_text_and_code_always_is():
    assert said("It is a[1].", has_sources=False) == ["It is a[1]."]
    assert said("```\nx = a[1] * b * c\n```") == ["```\nx = a[1] * b * c\n```"]
    assert said("[1]") == ["[1]"]


def test_a_leaf_says_which_of_a_lists_objects_it_belongs_to():
    value = {"dueDate": "2024-03-05", "items": [{"name": "tea", "unit_price": 3.5}], "paid": False, "note": None}
    evidence = evidence_of(Prompt(user("Extract it."), schema={}), json.dumps(value), "fields")
    assert [claim.statement for claim in evidence.claims] == [
        "The due date is 2024-03-05.",
        "The items name is tea.",
        "The unit price of tea is 3.5.",
        "Paid: no.",
        "No note is given.",
    ]
