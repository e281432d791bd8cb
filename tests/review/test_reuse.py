"""Answering once: twins that wait, and requests that come later."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from knowsvc.review import decisions, erasing, items, queue, reuse
from knowsvc.review.records import Caller, Text
from tests.support.chat import user
from tests.support.profiles import decide, item_for, post, reply
from tests.support.records import record
from tests.support.reviewing import get

pytestmark = pytest.mark.usefixtures("named_keys")

TOOLS = [{"type": "function", "function": {"name": "refund", "parameters": {"type": "object"}}}]


def served(server, **fields):
    choice = reply(server, **fields)
    return choice["message"]["content"] if choice["knowledge"]["action"] == "reused" else None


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
    for review_id in (audit, escalation, plain[0], item_for(server, **as_json)):
        assert decide(server, review_id, "Prose.", key="night", for_anyone=True)["answered_together"] == []
    assert decide(server, drawn[0], None)["answered_together"] == []
    assert [served(server), served(server, key="shop", abstention=unsure), served(server, **as_json)] == [None] * 3


def test_reviewers_on_two_replicas_who_decide_twins_at_once_make_one_decision(postgres, start):
    url = postgres.new_database()
    replicas = [start(database_url=url), start(database_url=url)]
    twins = [item_for(replicas[0]) for _ in range(8)]

    def work(number):
        return post(replicas[number % 2], f"reviews/{twins[number]}/resolve", correct=False, answer=f"No. {number}")

    with ThreadPoolExecutor(8) as pool:
        assert sorted(response.status_code for response in pool.map(work, range(8))) == [200] + [409] * 7
    (label,) = get(replicas[1], "/v1/labels")["data"]
    assert {item["answer"] for item in get(replicas[1], "/v1/reviews")["data"]} == {label["answer"]}


async def test_in_any_order_of_events_no_user_gets_an_answer_that_is_not_for_them(database):
    draw, admin = random.Random(7), Caller(sees_all=True, is_admin=True)

    def work(connection):
        asked, audience, reused = {}, {}, 0
        for step in range(80):
            who, action = draw.choice(["a", "b", None]), draw.choice(["ask", "ask", "decide", "decide", "erase"])
            if action == "ask" or not asked:
                made = record(0.1, "review", text=Text(user("Why?"), "Because.", user=who, match_key="same"))
                asked[queue.add(connection, made, None, 999)] = who
            elif action == "erase":
                erasing.review(connection, review_id := draw.choice(sorted(asked)), admin)
                del asked[review_id]
            else:
                review_id, for_anyone = draw.choice(sorted(asked)), draw.random() < 0.3
                audience[f"Answer {step}"] = {"a", "b", None} if for_anyone else {asked[review_id]}
                is_resolved = items.get(connection, review_id, admin)["status"] == "resolved"
                decision = decisions.Decision(False, f"Answer {step}", for_anyone=for_anyone)
                (decisions.amend if is_resolved else decisions.resolve)(connection, review_id, admin, decision)
            for item in map(items.for_application, connection.execute(items.ITEMS)):
                assert item["answer"] is None or item["user"] in audience[item["answer"]]
            if found := reuse.find(connection, "same", who):
                assert who in audience[found["answer"]]
                assert items.get(connection, found["review_id"], admin)["answer"] == found["answer"]
                reused += 1
        return reused

    assert await database.write(work) > 15
