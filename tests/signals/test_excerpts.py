"""The sentences of the sources, their places, and which of them the reader is shown."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st

from knowsvc.signals import excerpts
from knowsvc.tasks.layout import Passage
from tests.support.encoders import embedded

PIECES = [
    "It is 5.",
    " ",
    "\n",
    "\r\n",
    "re-\nturn",
    "so,\nit is",
    "北京。",
    "😀",
    "\ud83d",
    "{",
    "},",
    "\\u00e9",
    "\\",
]
PIECES += ["\\ud83d", '\\"', "word " * 90, "x" * 450]


def sentences_in(text, start=0):
    return excerpts.sentences_of((Passage(1, None, start, start + len(text), text),))


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3)), st.text(max_size=5))
def test_places_are_ordered_spans_of_the_message_that_leave_no_word_out(pieces, before):
    text = "".join(pieces)
    message, rest, end = before + text, "", len(before)
    for sentence in sentences_in(text, len(before)):
        place = sentence.place
        assert end <= place["start"] < place["end"] <= len(message)
        written = message[place["start"] : place["end"]]
        assert written == written.strip() and len(written) < 500
        assert "\\" in written or "-\n" in written or written.split() == sentence.text.split()
        rest, end = rest + message[end : place["start"]], place["end"]
    assert not any(word in rest + message[end:] for word in ("It", "turn", "北", "word", "x" * 4))


def test_json_reads_without_its_escapes_and_its_places_are_in_the_text_as_it_was_sent():
    records = [{"text": 'Die Gebühr ist "4 €".\nDanke 😀'}, {"text": "Returns are free."}]
    text = json.dumps(records)
    first, second = sentences_in(text)
    assert 'Die Gebühr ist "4 €". Danke 😀' in first.text
    assert (text[slice(*first.span)], text[slice(*second.span)]) == (
        f"[{json.dumps(records[0])},",
        f"{json.dumps(records[1])}]",
    )


def test_a_sentence_that_a_page_broke_over_lines_is_whole_again():
    text = "Unworn items can be re-\nturned within 30 days of\nthe delivery. Sale items cannot.\nTotal: 5\nTax: 1"
    found = sentences_in(text)
    whole = "Unworn items can be returned within 30 days of the delivery."
    assert [each.text for each in found] == [whole, "Sale items cannot.", "Total: 5", "Tax: 1"]
    assert text[slice(*found[0].span)] == text[: text.index(" Sale")]


def test_the_one_sentence_that_bears_on_a_claim_is_found_among_thousands():
    lines = [f"Order {number} of the shop went out by rail." for number in range(2000)]
    lines[1700] = told = "Kayaks are stored in the Bergen depot."
    text, question, claim = "\n".join(lines), "Where are they?", "The kayaks are in Bergen."
    found = excerpts.candidates((Passage(None, 0, 0, len(text), text),), [question, claim])
    (excerpt,) = excerpts.choose(found, question, [claim], embedded([question, claim, *(each.text for each in found)]))
    assert len(found) == excerpts.MOST_SENTENCES
    assert told in excerpt.text and len(excerpt.text) <= excerpts.MOST_BYTES
    assert text[excerpt.place["start"] : excerpt.place["end"]] == told
