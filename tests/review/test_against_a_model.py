"""Random requests, retries, decisions, amendments, escalations, erasures and restarts, beside a plain model."""

import random
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, field

import pytest

from knowsvc.settings import Settings
from tests.support import servers
from tests.support.chat import user
from tests.support.profiles import post
from tests.support.reviewing import ask, get
from tests.support.scripted import ScriptedEngine

QUESTIONS = ("Is there a fee?", "What is my PIN?")
PEOPLE = ({}, {}, {"user": "a"}, {"user": "b"}, {"user": "a", "safety_identifier": "x"})
ANYONE = "anyone"


@dataclass(eq=False)
class Ruling:
    """One standing decision, which some items share."""

    answer: str | None = None
    audience: object = None
    # The item that holds the label, and that later requests are answered from.
    original: "Item | None" = None


@dataclass(eq=False)
class Item:
    id: str
    question: str
    person: object
    ruling: Ruling | None = None
    # For an escalation, the item whose answer was reused.
    about: "Item | None" = None
    answers: list = field(default_factory=list)


class Model:
    """What the queue must hold, in a few lists."""

    def __init__(self):
        self.items = []
        # By question and audience, the newest last.
        self.served = {}

    def reusable(self, question, person):
        for (asked, audience), ruling in reversed(self.served.items()):
            is_live = ruling.original in self.items and ruling.original.ruling is ruling and ruling.audience == audience
            if asked == question and audience in (ANYONE, person) and is_live and ruling.answer:
                return ruling
        return None

    def decide(self, item, answer, for_anyone):
        ruling = item.ruling or (item.about and not item.answers and item.about.ruling) or Ruling()
        audience = ANYONE if for_anyone else item.person
        sharing = [each for each in self.items if each.ruling is ruling]
        if item.ruling and (ruling.answer, ruling.audience == ANYONE) == (answer, for_anyone):
            return
        waiting = [each for each in self.items if not (each.ruling or each.about) and each.question == item.question]
        for each in dict.fromkeys([item, *sharing, *waiting]):
            each.ruling = ruling if audience in (ANYONE, each.person) else None
            each.answers += [answer] if each.ruling else []
        if ruling.original not in self.items or ruling.original.ruling is not ruling:
            ruling.original = item
        ruling.answer, ruling.audience = answer, audience
        self.served.pop((item.question, audience), None)
        self.served[item.question, audience] = ruling


class Run:
    def __init__(self, seed, running):
        self.draw, self.model, self.running = random.Random(seed), Model(), running
        self.tries, self.reused, self.done = [], [], Counter()
        self.restart()

    def restart(self):
        self.running.close()
        settings = Settings(port=servers.free_port(), audit_rate=0)
        self.server = self.running.enter_context(servers.serving_here(ScriptedEngine(), settings))

    def ask(self):
        question, fields, key = self.draw.choice(QUESTIONS), self.draw.choice(PEOPLE), str(self.draw.random())
        person = tuple(fields.values()) or key
        reply = self._sent(question, fields, key)
        choice, ruling = reply["choices"][0], self.model.reusable(question, person)
        if ruling:
            assert (choice["knowledge"]["action"], choice["message"]["content"]) == ("reused", ruling.answer)
            self.reused.append((reply["id"], person, ruling.answer, ruling.original))
            self.done["reused"] += 1
        else:
            assert choice["knowledge"]["action"] == "sent_to_review"
            self.model.items.append(Item(choice["knowledge"]["review_id"], question, person))
            self.tries.append((self.model.items[-1], fields, key))

    def retry(self):
        if tries := [each for each in self.tries if each[0] in self.model.items]:
            item, fields, key = self.draw.choice(tries)
            (choice,) = self._sent(item.question, fields, key, min_confidence=self.draw.choice([0, 1]))["choices"]
            assert (choice["knowledge"]["action"], choice["knowledge"]["review_id"]) == ("sent_to_review", item.id)

    def decide(self):
        if self.model.items:
            item = self.draw.choice(self.model.items)
            is_new_escalation = item.about and not item.answers
            says_only_wrong = self.draw.random() < 0.2 and not is_new_escalation
            answer = None if says_only_wrong else f"Answer {self.draw.random()}"
            action, for_anyone = "amend" if item.ruling else "resolve", self.draw.random() < 0.3
            body = {"correct": False, "answer": answer, "for_anyone": for_anyone, "decision_id": self._name()}
            for _ in range(self.draw.choice([1, 2])):
                post(self.server, f"reviews/{item.id}/{action}", **body).raise_for_status()
            self.model.decide(item, answer, for_anyone)
            self.done["escalated" if is_new_escalation else action] += 1

    def escalate(self):
        if self.reused and self.reused[-1][-1] in self.model.items:
            completion_id, person, answer, about = self.reused.pop()
            said = {"messages": user(about.question), "draft": answer, "completion_id": completion_id}
            review_id = post(self.server, "reviews", "helpdesk", **said).raise_for_status().json()["id"]
            self.model.items.append(Item(review_id, about.question, person, about=about))

    def erase(self):
        """An item stays while an escalation of its answer waits, since the model does not follow that far."""
        kept = {each.about for each in self.model.items if not each.answers}
        if erasable := [each for each in self.model.items if each not in kept]:
            item = self.draw.choice(erasable)
            self.server.http("DELETE", f"/v1/reviews/{item.id}").raise_for_status()
            self.model.items.remove(item)

    def check(self):
        stored = get(self.server, "/v1/reviews", limit=1000)["data"]
        assert [each["id"] for each in stored] == [item.id for item in self.model.items]
        for found, item in zip(stored, self.model.items, strict=True):
            assert (found["status"] == "resolved", found["answer"]) == (
                bool(item.ruling),
                item.ruling and item.ruling.answer,
            )
            assert not item.ruling or item.ruling.audience in (ANYONE, item.person)
            assert [each["answer"] for each in found["decisions"]] == (item.answers if item.ruling else [])
        originals = [each for each in self.model.items if each.ruling and each.ruling.original is each]
        labelled = Counter(label["answer"] for label in get(self.server, "/v1/labels", limit=1000)["data"])
        assert labelled == Counter(each.ruling.answer for each in originals if not each.about)

    def _sent(self, question, fields, key, **options):
        headers = {"idempotency-key": key}
        return ask(self.server, question, options, "helpdesk", headers, **fields).raise_for_status().json()

    def _name(self):
        return f"{self.draw.getrandbits(64):x}"


@pytest.mark.parametrize("seed", range(2))
def test_no_decision_is_lost_and_no_answer_reaches_the_wrong_person(seed, database_url, named_keys, monkeypatch):
    for name, value in servers.KEYS.items():
        monkeypatch.setenv(name, value)
    with ExitStack() as running:
        run = Run(f"{seed} {database_url[:6]}", running)
        steps = {run.ask: 35, run.retry: 10, run.decide: 35, run.escalate: 8, run.erase: 10, run.restart: 2}
        for step in run.draw.choices(list(steps), list(steps.values()), k=150):
            step()
            run.check()
    assert run.done.keys() == {"reused", "resolve", "amend", "escalated"}
