"""Answering once: twins that wait, and requests that come later."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest

from knowsvc.review import decisions, queue
from knowsvc.review.records import Caller, StoredText
from tests.support.chat import user
from tests.support.formats import CHAT, RESPONSES, body_for
from tests.support.profiles import decide, item_for, post, reply
from tests.support.records import record
from tests.support.reviewing import get

pytestmark = pytest.mark.usefixtures("named_keys")

TOOLS = [{"type": "function", "function": {"name": "refund", "parameters": {"type": "object"}}}]


def served(server, **fields):
    choice = reply(server, **fields)
    return choice["message"]["content"] if choice["knowledge"]["action"] == "reused" else None


def escalated(server, reused, **said):
    body = {"messages": user("Is there a fee?"), "draft": reused["message"]["content"], "completion_id": reused["id"]}
    return post(server, "reviews", "helpdesk", **body | said).raise_for_status().json()["id"]


def test_an_answer_is_served_again_only_for_the_same_request_key_and_user(start, model_says):
    server = start()
    model_says("It is 9.")
    review_id = item_for(server, user="a")
    decide(server, review_id, "  No fee.")
    again = reply(server, key="helpdesk_old", user="a", temperature=1, metadata={"ticket": "2"})

    assert (again["message"]["content"], again["finish_reason"]) == ("  No fee.", "stop")
    assert (again["knowledge"]["action"], again["knowledge"]["review_id"]) == ("reused", review_id)
    assert get(server, f"/v1/verdicts/{again['id']}", "helpdesk")["data"] == [again["knowledge"]]
    assert served(server, safety_identifier="a", abstention={"mode": "flag"}) == "  No fee."
    for other in (
        {"user": "b"},
        {"user": None},
        {"key": "portal"},
        {"question": "Is there a fee? "},
        {"question": [{"role": "system", "content": "Be brief."}, *user("Is there a fee?")]},
        {"documents": [{"text": "It costs 5."}]},
        {"response_format": {"type": "json_object"}},
        {"tools": TOOLS},
        {"safety_identifier": "someone else"},
        {"cache_salt": "another tenant"},
        {"abstention": {"synthetic": True}},
    ):
        assert served(server, **{"user": "a"} | other) is None, other

    extra = {"model": server.model, "messages": user("Is there a fee?"), "user": "a"}
    with server.openai("helpdesk").chat.completions.stream(**extra, stream_options={"include_usage": True}) as stream:
        streamed = stream.get_final_completion()
    assert (streamed.choices[0].message.content, streamed.usage.total_tokens) == ("  No fee.", 0)


def test_twins_are_answered_together_and_follow_an_amendment_but_only_the_seen_one_is_a_label(database_url, start):
    server = start()
    seen, twin, others = (item_for(server, user=name) for name in "aab")

    def answers():
        return [get(server, f"/v1/reviews/{each}", "helpdesk")["answer"] for each in (seen, twin, others)]

    assert post(server, "reviews/claim").json()["twins"] == 1
    assert decide(server, seen, "Yours is 5.")["answered_together"] == [twin]
    assert (answers(), served(server, user="a")) == (["Yours is 5.", "Yours is 5.", None], "Yours is 5.")

    decide(server, seen, "None.", "amend", for_anyone=True)
    assert (answers(), served(server, user="c"), served(server, key="portal")) == (["None."] * 3, "None.", None)

    decide(server, seen, "Yours is 7.", "amend")
    assert (answers(), served(server, user="a")) == (["Yours is 7.", "Yours is 7.", None], "Yours is 7.")
    assert (post(server, "reviews/claim").json()["id"], served(server, user="c")) == (others, None)
    assert [label["answer"] for label in get(server, "/v1/labels")["data"]] == ["Yours is 7."]

    reused = reply(server, user="a")
    server.http("DELETE", f"/v1/verdicts/{reused['id']}", "helpdesk").raise_for_status()
    assert served(server, user="a") == "Yours is 7."
    server.http("DELETE", f"/v1/reviews/{seen}", "day").raise_for_status()
    assert served(server, user="a") is None


def test_audits_escalations_profiles_without_reuse_and_answers_that_cannot_serve_never_merge(start):
    server, unsure = start(audit_rate=1), {"mode": "review", "min_confidence": 1}
    reply(server, abstention={"mode": "flag"})
    audit = post(server, "reviews/claim").json()["id"]
    escalation = post(server, "reviews", "helpdesk", messages=user("Is there a fee?"), draft="No.").json()["id"]
    drawn = [item_for(server), item_for(server)]
    plain = [item_for(server, key="shop", abstention=unsure | {"audit": False}) for _ in range(2)]
    as_json = {"response_format": {"type": "json_object"}}
    for review_id in (audit, escalation, plain[0]):
        assert decide(server, review_id, "Prose.", key="night", for_anyone=True)["answered_together"] == []
    decide(
        server, item_for(server, **as_json, max_tokens=1), None, correct=True, for_anyone=True
    )  # Its JSON is cut off.
    assert decide(server, drawn[0], None)["answered_together"] == []
    assert [served(server), served(server, key="shop", abstention=unsure), served(server, **as_json)] == [None] * 3


def test_reviewers_on_two_replicas_who_decide_twins_at_once_make_one_decision(postgres, start):
    url = postgres.new_database()
    replicas = [start(database_url=url), start(database_url=url)]
    twins = [item_for(replicas[0], user="a") for _ in range(8)]

    def work(number):
        return post(replicas[number % 2], f"reviews/{twins[number]}/resolve", correct=False, answer=f"No. {number}")

    with ThreadPoolExecutor(8) as pool:
        assert sorted(response.status_code for response in pool.map(work, range(8))) == [200] + [409] * 7
    (label,) = get(replicas[1], "/v1/labels")["data"]
    assert {item["answer"] for item in get(replicas[1], "/v1/reviews")["data"]} == {label["answer"]}


async def test_a_decision_does_not_read_the_documents_of_each_twin(database):
    documents = {"documents": [{"text": "x" * 2**19}]}
    for _ in range(40):
        text = StoredText(user("Why?"), "So.", documents, match_key="alike")
        review_id = await database.write(queue.add, record(0.1, "review", text=text), None, 99)
    decision = decisions.Decision(True, for_anyone=True)
    tracemalloc.start()
    try:
        item = await database.write(decisions.resolve, review_id, Caller(sees_all=True), decision)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert len(item["answered_together"]) == 39
    assert peak < 10 * 2**20


def test_with_no_user_only_an_answer_for_anyone_reaches_another_request(start):
    server = start()
    first, second = item_for(server), item_for(server)
    assert decide(server, first, "Your PIN is 1234.")["answered_together"] == []
    assert (served(server), get(server, f"/v1/reviews/{second}")["answer"]) == (None, None)
    decide(server, second, "Ask at a branch.", for_anyone=True)
    assert (served(server), served(server, user="a")) == ("Ask at a branch.",) * 2


@pytest.mark.parametrize("path", [CHAT, RESPONSES])
def test_one_user_with_two_safety_identifiers_is_two_people(start, path):
    server = start()

    def verdict(person):
        body = body_for(path, user="shop-7", safety_identifier=person)
        return server.http("POST", path, "helpdesk", json=body).raise_for_status().headers

    own, other = (verdict(person)["x-knowsvc-review-id"] for person in "ab")
    assert decide(server, own, "Your PIN is 1234.")["answered_together"] == []
    assert [verdict(person)["x-knowsvc-action"] for person in "ab"] == ["reused", "sent_to_review"]
    assert get(server, f"/v1/reviews/{other}")["answer"] is None


def test_amending_a_twin_amends_them_all_with_one_label(database_url, start):
    server = start()
    seen, twin, third = (item_for(server, user="a") for _ in range(3))
    decide(server, seen, None, correct=True)
    assert decide(server, twin, "It is 7.", "amend")["answered_together"] == [seen, third]
    assert {item["answer"] for item in get(server, "/v1/reviews")["data"]} == {served(server, user="a")} == {"It is 7."}
    assert [(label["correct"], label["answer"]) for label in get(server, "/v1/labels")["data"]] == [(False, "It is 7.")]


def test_correcting_an_escalated_answer_that_was_reused_takes_it_back_from_everyone(database_url, start):
    server = start()
    seen, twin = item_for(server, user="a"), item_for(server, user="b")
    decide(server, seen, None, correct=True, for_anyone=True, decision_id="first")

    def answers():
        return [get(server, f"/v1/reviews/{each}")["answer"] for each in (seen, twin)]

    decide(server, escalated(server, reply(server, user="c")), None, correct=True)
    assert served(server, user="d") == answers()[0] is not None

    decide(server, escalated(server, reply(server, user="c")), "It is 5.", for_anyone=True)
    assert (answers(), served(server, user="d")) == (["It is 5."] * 2, "It is 5.")
    assert [(label["correct"], label["answer"]) for label in get(server, "/v1/labels")["data"]] == [(False, "It is 5.")]

    decide(server, escalated(server, reply(server, user="c")), "Yours is 7.")
    decide(server, seen, None, correct=True, for_anyone=True, decision_id="first")  # A page sends this again, late.
    assert (answers(), served(server, user="c"), served(server, user="d")) == ([None] * 2, "Yours is 7.", None)
    assert get(server, "/v1/labels")["data"] == []


@pytest.mark.parametrize("for_anyone", [False, True])
def test_accepting_an_escalated_call_that_was_reused_changes_nothing_for_anyone_else(start, model_says, for_anyone):
    server = start()
    model_says("It is 9.")
    seen = item_for(server, user="a", tools=TOOLS)
    call = {"function": {"name": "refund", "arguments": "{}"}}
    decide(server, seen, None, tool_calls=[call], for_anyone=True)
    before = get(server, f"/v1/reviews/{seen}")
    reused = reply(server, user="b", tools=TOOLS)
    escalation = escalated(server, reused, draft="", draft_tool_calls=reused["message"]["tool_calls"])
    decide(server, escalation, None, correct=True, for_anyone=for_anyone)
    assert get(server, f"/v1/reviews/{seen}") == before
    assert reply(server, user="c", tools=TOOLS)["knowledge"]["review_id"] == seen


def test_accepting_an_escalation_neither_takes_an_answer_back_nor_restores_one(start):
    server = start()
    seen = item_for(server, user="a")
    decide(server, seen, "It is 5.", for_anyone=True)
    reworded = escalated(server, reply(server, user="b"), draft="Dear Bob, it is 5.")
    stale = escalated(server, reply(server, user="a"))

    assert decide(server, reworded, None, correct=True)["answer"] == "Dear Bob, it is 5."
    assert served(server, user="c") == "It is 5."
    decide(server, seen, "It is 7.", "amend", for_anyone=True)
    decide(server, stale, None, correct=True)
    assert served(server, user="a") == served(server, user="c") == "It is 7."


@pytest.mark.parametrize(
    ("form", "names"),
    [
        ({"tool_choice": {"type": "function", "function": {"name": "refund"}}}, ["cancel"]),
        ({"tool_choice": "none"}, ["refund"]),
        ({"parallel_tool_calls": False}, ["refund", "cancel"]),
    ],
)
def test_calls_that_the_request_rules_out_are_not_served_again(start, model_says, form, names):
    server = start()
    model_says("It is 9.")
    asked = {"user": "a", "tools": [*TOOLS, {"type": "function", "function": {"name": "cancel"}}], **form}
    calls = [{"function": {"name": name, "arguments": "{}"}} for name in names]
    decide(server, item_for(server, **asked), None, tool_calls=calls)
    assert reply(server, **asked)["knowledge"]["action"] == "sent_to_review"


SCHEMA = {"type": "object", "properties": {"fee": {"type": "integer"}}, "required": ["fee"]}


@pytest.mark.parametrize(
    ("form", "wrong", "cause", "right"),
    [
        ({"structured_outputs": {"choice": ["yes", "no"]}}, "I think so.", "one of: yes, no", "yes"),
        ({"structured_outputs": {"json": SCHEMA}}, "It is 5.", "whole JSON", '{"fee": 5}'),
        ({"structured_outputs": {"regex": r"\d+ €"}}, "5", "regex", "5 €"),
        ({"structured_outputs": {"grammar": 'root ::= "free" | "paid"'}}, "Free.", "grammar", "free"),
        (
            {"response_format": {"type": "json_schema", "json_schema": {"name": "fee", "schema": SCHEMA}}},
            '{"fee": "five"}',
            "/fee",
            '{"fee": 5}',
        ),
    ],
)
def test_a_correction_must_have_the_form_that_the_request_asked_for(start, model_says, form, wrong, cause, right):
    server = start()
    model_says("no")
    review_id = item_for(server, user="a", **form)
    refused = post(server, f"reviews/{review_id}/resolve", correct=False, answer=wrong)
    assert (refused.status_code, cause in refused.json()["error"]["message"]) == (400, True), refused.text
    assert get(server, f"/v1/reviews/{review_id}").items() >= (form | {"status": "open"}).items()
    decide(server, review_id, right)
    assert served(server, user="a", **form) == right
