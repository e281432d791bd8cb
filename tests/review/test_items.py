"""What an item shows a reviewer, and keeps from everyone else."""

import json

import pytest

from knowsvc.core.prepared import Preparer
from tests.support.encoders import ScriptedEncoders
from tests.support.profiles import decide, item_for, post, reply
from tests.support.reviewing import get

pytestmark = pytest.mark.usefixtures("named_keys")

TOOLS = [{"type": "function", "function": {"name": "refund", "parameters": {"type": "object"}}}]
CALL = {"id": "call_1", "type": "function", "function": {"name": "refund", "arguments": '{"order": "A-1"}'}}
DOCUMENTS = [{"text": "Parcels leave on Monday. The fee for a late return is 5 euros."}]


def test_a_reviewer_sees_each_sentence_with_its_support_though_none_was_asked_for(start, model_says, monkeypatch):
    server = start()
    monkeypatch.setattr(Preparer, "encoders", lambda *_: ScriptedEncoders())
    model_says("<think>Hm.</think>\n The fee for a late return is 5 euros. Gifts are wrapped in", "length")
    choice = reply(server, "What do returns cost?", documents=DOCUMENTS)
    item = post(server, "reviews/claim").json()
    first, second = item["knowledge"]["sentences"]

    assert [item["draft"][each["start"] : each["end"]] for each in (first, second)] == [first["text"], second["text"]]
    support = first["support"]
    assert item["documents"][support["document"]]["text"][support["start"] : support["end"]] == first["text"]
    assert (second["support"], item["cut_off"], item["blind"]) == (None, True, None)
    decide(server, item["id"], None)
    elsewhere = [
        choice,
        get(server, f"/v1/verdicts/{choice['id']}"),
        get(server, f"/v1/reviews/{item['id']}", "helpdesk"),
    ]
    assert "euros" not in json.dumps(elsewhere)


@pytest.mark.parametrize(
    ("part", "text", "fields"),
    [
        ("sentences", "Returns cost 5 euros.", {"documents": DOCUMENTS}),
        ("fields", '{"fee": 5}', {"response_format": {"type": "json_object"}}),
        ("options", "sales", {"structured_outputs": {"choice": ["sales", "billing"]}}),
    ],
)
def test_an_audit_shows_its_parts_without_their_confidences_until_it_is_decided(start, model_says, part, text, fields):
    server, number = start(audit_rate=1), "probability" if part == "options" else "confidence"
    model_says(text)
    choice = reply(server, "What do returns cost?", abstention={"mode": "flag"}, **fields)
    item = post(server, "reviews/claim").json()
    assert item["knowledge"] is None and {each[number] for each in item["blind"][part]} == {None}
    assert not any(each.get("problem") for each in item["blind"][part])
    assert part != "options" or [each["label"] for each in item["blind"][part]] == ["billing", "sales"]
    assert None not in [each[number] for each in decide(server, item["id"], None)["knowledge"][part]]
    assert part not in get(server, f"/v1/verdicts/{choice['id']}")["data"][0]


def test_a_held_call_is_approved_or_corrected_and_is_then_served_as_a_call(start, model_says):
    server, asked = start(), {"tools": TOOLS, "user": "a", "abstention": {"calls": "judge"}}
    model_says(None, "tool_calls", tool_calls=[CALL])
    path = f"/v1/reviews/{(review_id := item_for(server, 'Refund me.', **asked))}"
    item = get(server, path)
    assert (item["draft_tool_calls"], item["tools"]) == ([CALL], TOOLS)
    assert [each["path"] for each in item["knowledge"]["fields"]] == ["/0/name", "/0/arguments/order"]
    assert "A-1" not in json.dumps(get(server, path, "helpdesk"))

    for name, arguments, cause in (("delete", "{}", "offers refund"), ("refund", '{"order": ', "whole JSON")):
        calls = [{"function": {"name": name, "arguments": arguments}}]
        assert cause in post(server, f"reviews/{review_id}/resolve", correct=False, tool_calls=calls).text
    decide(server, review_id, None, correct=True)
    assert [get(server, path, "helpdesk")[name] for name in ("answer", "tool_calls")] == [None, [CALL]]

    function = {"name": "refund", "arguments": '{"order": "B-2"}'}
    for _ in range(2):
        assert len(decide(server, review_id, None, "amend", tool_calls=[{"function": function}])["decisions"]) == 2
    again = reply(server, "Refund me.", **asked)
    assert (again["finish_reason"], again["message"]["tool_calls"][0]["function"]) == ("tool_calls", function)
