"""Fill a database with one of everything that it can hold, through the routes, and pin what they then give."""

import sqlite3
from contextlib import closing

import psycopg

from tests.compatibility.used import exchanges, opening
from tests.compatibility.used.exchanges import pinned, sent
from tests.support.chat import request, user
from tests.support.reviewing import UNSURE, ask, feedback, get
from tests.support.webhooks import receiving

DOCUMENTS = [{"title": "Returns", "text": "You can return shoes within 30 days. A return costs 4 euros."}]
SCHEMA = {
    "type": "object",
    "properties": {"item": {"enum": ["salt", "wool"]}},
    "required": ["item"],
    "additionalProperties": False,
}
JSON = {"response_format": {"type": "json_schema", "json_schema": {"name": "order", "schema": SCHEMA}}}
TOOLS = [{"type": "function", "function": {"name": "order", "parameters": SCHEMA}}]
CALLS = [{"function": {"name": "order", "arguments": '{"item": "wool"}'}}]
CALLING = {"tools": TOOLS, "tool_choice": {"type": "function", "function": {"name": "order"}}, "max_tokens": 40}
LABELS = {"structured_outputs": {"choice": ["salt", "wool", "wine"]}}
RETRY, ESCALATION_RETRY = {"idempotency-key": "the first try"}, {"idempotency-key": "the first escalation"}
RETRIED = request("Where is my parcel?", user="ana")
ESCALATED = {"messages": user("Do you ship to Peru?"), "draft": "No.", "user": "ben", "metadata": {"ticket": "7"}}
UNAUDITED = {"mode": "flag", "audit": False}
WITHHOLD = {"mode": "abstain", "min_confidence": 1}
APPLICATIONS = {"support": "helpdesk", "sales": "shop", "default": "app-key"}
SEARCHES = ("user=ana", "user=hash-of-cy", "q=parcel", "q=postage", "reviewer=day", "correct=true", "order=decided")
SEARCHES += ("status=claimed", "status=open", "kind=escalation", "kind=audit", "profile=sales")
EXPORTS = (
    "labels.jsonl --profile support",
    "labels.csv --profile support",
    "labels.jsonl --profile sales",
    "labels.jsonl --profile default --questions-only",
)


class Traffic:
    """The applications and their reviewers. It keeps the id of each item and completion under a name."""

    def __init__(self, server):
        self.server, self.items, self.completions = server, {}, {}

    def post(self, path, key, body, headers=()):
        return self.server.http("POST", f"/v1/{path}", key, headers, json=body).raise_for_status().json()

    def ask(self, name, question, abstention=None, key="helpdesk", **fields):
        reply = ask(self.server, question, abstention, key, **{"max_tokens": 12} | fields).raise_for_status().json()
        self.completions[name] = reply["id"]
        for item in get(self.server, "/v1/reviews", limit=100)["data"]:
            if item["completion_id"] == reply["id"]:
                self.items[f"{name}, choice {item['choice']}" if item["choice"] else name] = item["id"]
        return reply["choices"][0]

    def escalate(self, name, key="helpdesk", headers=(), **body):
        item = self.post("reviews", key, body, headers)
        self.items[name] = item["id"]
        self.completions[name] = item["completion_id"]

    def decide(self, name, action="resolve", key="day", correct=False, **body):
        return self.post(f"reviews/{self.items[name]}/{action}", key, {"correct": correct, **body})

    def label(self, name, key, **body):
        feedback(self.server, self.completions[name], key, **body).raise_for_status()


def add_reviews(traffic):
    traffic.ask("claimed", "Is the shop open on Sunday?", user="ana")
    traffic.post("reviews/claim", "day", {"holder": "tab-1"})
    traffic.ask("retried", RETRIED["messages"], headers=RETRY, user="ana")
    traffic.ask("second try", RETRIED["messages"], headers=RETRY, user="ana")
    traffic.ask("no user", "What is my PIN?")
    traffic.ask("no user, twin", "What is my PIN?")
    traffic.decide("no user", answer="Your PIN is 1234.")
    traffic.ask("safety identifier", "What is my balance?", safety_identifier="hash-of-cy", metadata={"tier": "gold"})
    traffic.decide("safety identifier", answer="=12 €, and “1,50” owed\non 5 月")
    traffic.ask("user and safety identifier", "What is my address?", user="ana", safety_identifier="hash-of-ana")
    traffic.ask("documents", "What does a return cost?", documents=DOCUMENTS, user="ben")
    traffic.decide("documents", answer="A return costs 4 euros.")
    traffic.ask("call", "Order wool.", {"calls": "judge"}, user="ben", **CALLING)
    traffic.decide("call", tool_calls=CALLS)
    traffic.ask("open call", "Order salt.", {"calls": "judge"}, **CALLING)
    traffic.ask("json", "Extract: two kilos of wool.", user="ben", max_tokens=40, **JSON)
    traffic.decide("json", answer='{"item": "wool"}')
    traffic.ask("grammar", "Which is white: salt, wool or wine?", user="ben", **LABELS)
    traffic.decide("grammar", answer="salt")
    traffic.ask("open grammar", "Which is red: salt, wool or wine?", user="ben", **LABELS)
    chat = [{"role": "system", "content": "Be brief.\0"}, *user("Hello"), {"role": "assistant", "content": "Hi!"}]
    traffic.ask("accepted", [*chat, *user("What colour is the flag of Tumukim?")], UNSURE, "app-key")
    traffic.decide("accepted", key="reviewer-key", correct=True)
    traffic.ask("two choices", "What does the town of Vodikroth export?", UNSURE, "app-key", n=2, temperature=0.1)
    traffic.decide("two choices, choice 1", key="night")


def add_twins(traffic):
    traffic.ask("amended", "When does my plan end?", user="ana")
    traffic.ask("amended, twin", "When does my plan end?", user="ana")
    traffic.ask("another user's", "When does my plan end?", user="ben")
    assert traffic.decide("amended", answer="In May.")["answered_together"] == [traffic.items["amended, twin"]]
    traffic.decide("amended", "amend", answer="In June.", decision_id="second-thoughts")
    assert traffic.ask("reused", "When does my plan end?", user="ana")["knowledge"]["action"] == "reused"

    traffic.ask("for anyone", "Is there a fee?", user="ana")
    traffic.ask("for anyone, twin", "Is there a fee?", user="ben")
    traffic.decide("for anyone", answer="Only the postage.", for_anyone=True)

    traffic.ask("taken back", "What is my discount?", user="ana")
    traffic.ask("reopened", "What is my discount?", user="ben")
    traffic.decide("taken back", answer="It is 5%.", for_anyone=True)
    traffic.decide("taken back", "amend", "admin-key", answer="It is 5%.")

    traffic.ask("waiting", "Can I pay later?", user="ana")
    traffic.ask("waiting, twin", "Can I pay later?", user="ana")


def add_escalations(traffic):
    traffic.escalate("escalated from elsewhere", headers=ESCALATION_RETRY, **ESCALATED)
    parts = {"documents": DOCUMENTS, "tools": TOOLS, "draft_tool_calls": CALLS, **JSON}
    traffic.escalate("escalated with parts", messages=user("Send me wool."), draft="", **parts)
    traffic.decide("escalated with parts", correct=True)
    question = "In which month is the feast of Pukigas?"
    draft = traffic.ask("delivered", question, UNAUDITED, "shop")["message"]["content"]
    for name in ("escalated", "escalated again"):
        traffic.escalate(
            name, "shop", messages=user(question), draft=draft, completion_id=traffic.completions["delivered"]
        )
    traffic.decide("escalated", key="night", answer="September")


def add_audits_and_feedback(traffic):
    traffic.ask("open audit", "In which month is the feast of Gizimux?", key="shop", user="dee")
    traffic.label("open audit", "shop", correct=False, answer="September")
    traffic.ask("right audit", "In which month is the feast of Pathafok?", {"sentences": True}, "shop")
    traffic.decide("right audit", key="night", correct=True)
    traffic.ask("wrong audit", "In which month is the feast of Nifenem?", key="shop")
    traffic.decide("wrong audit", key="night", answer="February")
    traffic.ask("audited review", "What colour is the flag of Tumukim?", UNSURE, "shop")
    traffic.ask("feedback without text", "What does the town of Vodikroth export?", UNAUDITED, "shop")
    traffic.label("feedback without text", "shop", correct=True)
    traffic.ask("feedback on a withheld answer", "Who owns the shop?", WITHHOLD, "app-key")
    traffic.label("feedback on a withheld answer", "app-key", correct=False)


def fill(database_url=""):
    """The ids by name. The application is down, so that every webhook is still to be sent."""
    with receiving() as application:
        application.statuses = [500] * 10_000
        with opening.serving_queue(application, database_url) as server:
            traffic = Traffic(server)
            add_reviews(traffic)
            add_twins(traffic)
            add_escalations(traffic)
            add_audits_and_feedback(traffic)
    return {"items": traffic.items, "completions": traffic.completions}


def pin(ids, database_url=""):
    """What a server gives that opens the stored database. The writes come last, in the order of a test's."""
    with receiving() as application:
        opening.restore_queue(application, database_url)
        with closing(psycopg.connect(database_url) if database_url else sqlite3.connect("queue/knowsvc.db")) as stored:
            (pending,) = stored.execute("SELECT count(*) FROM outbox").fetchone()
        with opening.serving_queue(application, database_url) as server:
            return ids | {
                "webhooks": exchanges.webhooks(application, pending),
                "reads": reads(server, **ids),
                "exports": {arguments: exchanges.exported(arguments.split()) for arguments in EXPORTS},
                "writes": writes(server, ids["items"]),
            }


def reads(server, items, completions):
    found = {}

    def read(name, path, key, **options):
        found[f"{name}, for {key}"] = pinned(server, sent("GET", f"/v1/{path}", key), **options)

    read("items", "reviews?limit=100", "night")
    read("labels", "labels", "night")
    read("items", "reviews?limit=100", "day", keep=only("id", "may_amend"))
    read("labels", "labels", "day", keep=only("id"))
    read("queue", "queue?holder=tab-1", "day", keep=counts)
    read("queue", "queue", "night", keep=counts)
    for search in SEARCHES:
        read(search, f"reviews?{search}", "night", keep=only("id"))
    for profile in APPLICATIONS:
        read(f"figures of {profile}", f"calibration?profile={profile}", "night", keep=only("release", "labels"))
    for name, review_id in items.items():
        owner = APPLICATIONS[get(server, f"/v1/reviews/{review_id}")["profile"]]
        read(f"item '{name}'", f"reviews/{review_id}", owner)
    for name in ("reused", "second try"):
        read(f"verdict '{name}'", f"verdicts/{completions[name]}", "helpdesk")
    for name in ("delivered", "open audit", "feedback without text"):
        read(f"verdict '{name}'", f"verdicts/{completions[name]}", "shop")
    read("a withheld answer's verdict", f"verdicts/{completions['feedback on a withheld answer']}", "app-key")
    read("a hidden verdict", f"verdicts/{completions['open audit']}", "night")
    read("another key's item", f"reviews/{items['accepted']}", "other-app-key")
    read("another key's item", f"reviews/{items['amended']}", "shop")
    read("another profile's item", f"reviews/{items['escalated']}", "day")
    return found


def writes(server, items):
    found = {}

    def write(name, path, key, body, keep, headers=None):
        found[name] = pinned(server, sent("POST", f"/v1/{path}", key, body, headers), keep)

    def ask_again(name, question, **fields):
        write(name, "chat/completions", "helpdesk", request(question, **fields), served)

    write("a retry", "chat/completions", "helpdesk", RETRIED, served, RETRY)
    write("an escalation's retry", "reviews", "helpdesk", ESCALATED, outcome, ESCALATION_RETRY)
    ask_again("reuse for the same user", "When does my plan end?", user="ana")
    ask_again("reuse for anyone", "Is there a fee?", user="eve")
    ask_again("reuse with documents", "What does a return cost?", user="ben", documents=DOCUMENTS)
    ask_again("reuse under a grammar", "Which is white: salt, wool or wine?", user="ben", **LABELS)
    write("the holder gives back", "reviews/release", "day", {"holder": "tab-1"}, dict)
    write("the oldest is claimed", "reviews/claim", "day", {}, outcome)
    late = {"correct": False, "answer": "Yes, within a month."}
    write("waiting twins are answered", f"reviews/{items['waiting']}/resolve", "day", late, outcome)
    write("a decision stands", f"reviews/{items['documents']}/resolve", "day", late, outcome)
    write("another key may not amend", f"reviews/{items['amended']}/amend", "night", late, outcome)
    third = {"correct": False, "answer": "In July."}
    write("its own key may amend", f"reviews/{items['amended']}/amend", "day", third, outcome)
    second = {"correct": False, "answer": "In June.", "decision_id": "second-thoughts"}
    write("a repeat undoes nothing", f"reviews/{items['amended']}/amend", "day", second, outcome)
    ask_again("the amendment is reused", "When does my plan end?", user="ana")
    return found


def only(*names):
    return lambda page: {"data": [{name: each[name] for name in names} for each in page["data"]]}


def counts(queue):
    return {name: value for name, value in queue.items() if name not in ("oldest_seconds", "profiles")}


def served(completion):
    (choice,) = completion["choices"]
    knowledge = {name: choice["knowledge"][name] for name in ("action", "review_id")}
    return {"choices": [{"message": {"content": choice["message"]["content"]}, "knowledge": knowledge}]}


def outcome(item):
    return {name: item[name] for name in ("id", "status", "answer", "reviewer", "answered_together") if name in item}
