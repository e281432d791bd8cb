"""Marks on a draft's wrong claims, from the decision to the exported file, and the form that a correction keeps."""

import csv
import json
from pathlib import Path

import pytest

from knowsvc.evaluation.questions import load_questions
from knowsvc.evaluation.questions.labels import as_questions
from tests.support import helpdesk
from tests.support.helpdesk import HelpdeskEngine
from tests.support.profiles import decide, item_for, post
from tests.support.reviewing import UNSURE, act, get, queued

TEXT = "👟 Shoes can go back within 30 days. A return ~costs ~4 ~euros. Is there anything else I can help you with?"


@pytest.fixture
def engine():
    return HelpdeskEngine()


def spans_of(server, review_id):
    return [[each["start"], each["end"]] for each in get(server, f"/v1/reviews/{review_id}")["knowledge"]["sentences"]]


def test_marks_are_kept_with_the_decision_and_exported_as_labels_of_claims(database_url, start, knowsvc, monkeypatch):
    server = start()
    prose, unmarked = (queued(server, question, says=TEXT) for question in ("Can I return shoes?", "And boots?"))
    fields = queued(server, **helpdesk.EXTRACTED)
    right, wrong, offer = spans_of(server, prose)
    act(server, unmarked, "resolve", correct=False, answer="Yes.").raise_for_status()
    act(server, prose, "resolve", correct=False, wrong_spans=[right]).raise_for_status()
    amended = act(server, prose, "amend", correct=False, wrong_spans=[wrong, wrong]).json()
    assert [each["wrong_spans"] for each in (*amended["decisions"], amended)] == [[right], [wrong], [wrong]]
    assert "wrong_spans" not in get(server, f"/v1/reviews/{prose}", "app-key")
    answer = '{"product": "blue kettle", "quantity": 2}'
    item = act(server, fields, "resolve", correct=False, answer=answer, wrong_paths=["/delivered"]).json()
    assert (item["wrong_paths"], item["wrong_spans"]) == (["/delivered"], [])

    grades = zip((right, wrong, offer), (True, False, None), strict=True)
    sentences = [{"start": start, "end": end, "correct": correct} for (start, end), correct in grades]
    expected = {
        "Can I return shoes?": (sentences, None),
        "And boots?": (None, None),
        helpdesk.EXTRACTED["question"]: (None, ["/delivered"]),
    }
    read = dict(zip(expected, [((tuple(wrong),), ()), ((), ()), ((), ("/delivered",))], strict=True))
    to_refit = as_questions(get(server, "/v1/labels")["data"], with_replies=True).values()
    assert {each.question: (each.wrong_spans, each.wrong_paths) for each in to_refit} == read
    monkeypatch.setenv("KNOWSVC_API_KEY", "reviewer-key")
    for name in ("labels.jsonl", "labels.csv"):
        assert "Wrote 3 of 3" in knowsvc("labels", "export", name, "--url", server.url)
        assert {each.question: (each.wrong_spans, each.wrong_paths) for each in load_questions(name)} == read
    rows = {row["question"]: row for row in map(json.loads, Path("labels.jsonl").read_text().splitlines())}
    assert {name: (row.get("sentences"), row.get("wrong")) for name, row in rows.items()} == expected
    assert rows["Can I return shoes?"]["response"][slice(*wrong)] == "A return costs 4 euros."
    assert "answers" not in rows["Can I return shoes?"]
    with Path("labels.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [json.loads(row["sentences"]) for row in csv.DictReader(file) if row["sentences"]] == [sentences]
    assert "Wrote 2 of 3" in knowsvc("labels", "export", "bare.jsonl", "--questions-only", "--url", server.url)


def test_a_mark_or_a_correction_that_does_not_fit_its_item_is_refused(start):
    server = start()
    prose = queued(server, says=TEXT)
    unshaped = queued(server, says='{"fee": ~5}', abstention=UNSURE | {"task": "fields"})
    dated = queued(server, **helpdesk.EXTRACTED)
    first = spans_of(server, prose)[0]
    for review_id, param, body in (
        (prose, "correct", {"correct": True, "wrong_spans": [first]}),
        (prose, "wrong_spans", {"wrong_spans": [[0, 3]]}),
        (prose, "wrong_paths", {"wrong_paths": ["/fee"]}),
        (unshaped, "answer", {"answer": "The fee is 5."}),
        (dated, "answer", {"answer": '{"product": "kettle", "quantity": 2, "delivered": "2024-31-12"}'}),
    ):
        refusal = act(server, review_id, "resolve", **{"correct": False} | body)
        assert (refusal.status_code, refusal.json()["error"]["param"]) == (400, param)
    assert act(server, unshaped, "resolve", correct=False, answer='{"fee": 6}', wrong_paths=["/fee"]).is_success


def test_marks_stay_off_a_twin_with_another_draft(named_keys, start, engine):
    server, ids = start(), []
    for engine.says in (TEXT, "It is ~free."):
        ids.append(item_for(server, user="a"))
    marked = spans_of(server, ids[0])[1:2]
    assert decide(server, ids[0], "No fee.", wrong_spans=marked)["answered_together"] == ids[1:]
    assert [get(server, f"/v1/reviews/{each}")["wrong_spans"] for each in ids] == [marked, []]

    decide(server, ids[1], "A small fee.", "amend", wrong_spans=spans_of(server, ids[1]))
    assert [label["sentences"] for label in get(server, "/v1/labels", profile="support")["data"]] == [None]


def test_an_amendment_of_a_decision_that_has_changed_is_refused(named_keys, start):
    server = start()
    review_id = item_for(server)
    seen = decide(server, review_id, "One.")["resolved_at"]
    decide(server, review_id, "Two.", "amend", replaces=seen)
    refusal = post(server, f"reviews/{review_id}/amend", correct=True, replaces=seen)
    assert (refusal.status_code, refusal.json()["error"]["code"]) == (409, "decision_changed")
    assert get(server, f"/v1/reviews/{review_id}")["answer"] == "Two."
