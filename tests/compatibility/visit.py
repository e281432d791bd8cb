"""A client's visit, over HTTP, to a server on a home that an earlier version left."""

import hashlib
import json
import os
import shutil
import sqlite3
from contextlib import ExitStack, chdir, closing, contextmanager
from pathlib import Path
from unittest import mock

import psycopg

from knowsvc.engines.local.engine import LocalEngine
from knowsvc.settings import Settings
from tests.compatibility import surface
from tests.support import servers
from tests.support.chat import request
from tests.support.reviewing import UNSURE, act, ask, claim, feedback, get
from tests.support.webhooks import receiving

OFFERED = Path(__file__).with_name("offered")
# The server starts in this folder, so that the stored releases name their model by a relative path.
_BESIDE_MODEL = Path(__file__).with_name("stored") / "0.1.0"
QUESTIONS = ("What does the town of Vodikroth export?", "What colour is the flag of Tumukim?", "Who is =“<b>”?")
RETRY = {"idempotency-key": "the first try"}
ENV = servers.KEYS | {
    "KNOWSVC_AUDIT_RATE": "1",
    "KNOWSVC_RETENTION_DAYS": "0",
    "KNOWSVC_LIVE_DAYS": "36500",
    "KNOWSVC_GAUGE_SECONDS": "0.2",
}
_OPTIONS = {
    "plain": {},
    "early": {"decide": "early"},
    "samples": {"samples": 4},
    "max_risk": {"mode": "abstain", "max_risk": 0.3},
    "max_risk with samples": {"max_risk": 0.3, "samples": 4},
    "max_risk out of reach": {"mode": "abstain", "max_risk": 0.001},
}


@contextmanager
def serving(home, database_url=None, *, statuses=(), prepare=lambda url: None, here=False):
    """A server, and the application that gets its webhooks. `prepare` is told that address before the server starts."""
    with receiving() as application, ExitStack() as running:
        application.statuses = list(statuses)
        prepare(application.settings["webhook_urls"])
        env = ENV | {f"KNOWSVC_{name.upper()}": value for name, value in application.settings.items()}
        env["KNOWSVC_DATABASE_URL"] = database_url or ""
        with chdir(_BESIDE_MODEL):
            starting = _in_this_process(home, env) if here else servers.serving("local", "model", home, env=env)
            server = running.enter_context(starting)
        yield server, application


@contextmanager
def _in_this_process(home, env):
    """It starts at once, but shares its metrics with the other tests."""
    with mock.patch.dict(os.environ, env):
        settings = Settings(model="model", home=home)
        with closing(LocalEngine(settings)) as engine, servers.serving_here(engine, settings) as server:
            yield server


def reopened(folder, home, database_url=None, *, here=False):
    """A server on a copy of a stored home, with its SQLite file or with its dump in the given PostgreSQL."""
    shutil.copytree(folder / "home", home)

    def prepare(url):
        # The application listens on another port each time, and this machine's clock may be behind the stored times.
        address = hashlib.sha256(url.encode()).hexdigest()[:16]
        with closing(psycopg.connect(database_url) if database_url else sqlite3.connect(home / "knowsvc.db")) as stored:
            if database_url:
                stored.execute((folder / "postgresql.sql").read_text(encoding="utf-8"))
            stored.execute(f"UPDATE outbox SET address = '{address}', due = 0")
            stored.execute("UPDATE duties SET expires = 0")
            stored.commit()

    return serving(home, database_url, prepare=prepare, here=here)


def records(server, application):
    """What the database holds, as each key sees it, and the webhook that was still to be sent."""
    items, labels = get(server, "/v1/reviews"), get(server, "/v1/labels")
    completions = sorted({each["completion_id"] for each in (*items["data"], *labels["data"])})
    paths = [*(f"/v1/reviews/{item['id']}" for item in items["data"]), *(f"/v1/verdicts/{id_}" for id_ in completions)]
    servers.wait_until(lambda: application.received)
    body, headers = application.received[0]
    return {
        "items": items,
        "labels": labels,
        "live": [each["labels"] for each in get(server, "/v1/calibration")["data"]],
        "for the owner": {path: get(server, path, "app-key") for path in paths},
        "for another key": [server.http("GET", path, "other-app-key").status_code for path in paths],
        "webhook": {"id": headers["webhook-id"], "body": json.loads(body)},
        "retried": ask(server, QUESTIONS[0], headers=RETRY).headers["x-knowsvc-review-id"],
        "claimed": [item["id"] for item in iter(lambda: claim(server), None)],
    }


def verdicts(server):
    """Each stored release's verdicts, in the order in which rolling back reaches them."""
    found, first = [], get(server, "/ready")["release"]
    while get(server, "/ready")["release"] != "base":
        found.append({f"{name}: {text}": _verdict(server, text, name) for name in _OPTIONS for text in QUESTIONS})
        scored = _score(server).json()["knowledge"]
        found[-1]["scored"] = {name: scored[name] for name in ("confidence", "knows", "release")}
        server.http("POST", "/v1/releases/rollback").raise_for_status()
    server.http("POST", f"/v1/releases/{first}/promote").raise_for_status()
    return found


def replies(server):
    for name, response in _exchanges(server):
        yield from surface.reply(name, response)


def metrics(server):
    servers.wait_until(lambda: "knowsvc_live_risk_excess{" in server.http("GET", "/metrics").text)
    return surface.metrics(server.http("GET", "/metrics").text)


def facts(server):
    """Every part of the surface. The metrics come last, since they show the traffic before them."""
    parts = {
        "names": surface.names,
        "settings": surface.settings,
        "commands": surface.commands,
        "routes": lambda: surface.routes(get(server, "/openapi.json")),
        "replies": lambda: replies(server),
        "metrics": lambda: metrics(server),
    }
    return {name: sorted(set(part())) for name, part in parts.items()}


def _verdict(server, question, options):
    choice = ask(server, question, _OPTIONS[options]).raise_for_status().json()["choices"][0]
    signals = {name: value for name, value in choice["knowledge"]["signals"].items() if name in surface.STABLE_SIGNALS}
    return {**choice["knowledge"], "signals": signals, "content": choice["message"]["content"]}


def _score(server, **fields):
    return server.http("POST", "/v1/replies/score", json=request(QUESTIONS[0], response="coal", **fields))


def _exchanges(server):
    question, withhold = QUESTIONS[0], {"mode": "abstain", "min_confidence": 1}
    streamed = {"stream": True, "stream_options": {"include_usage": True}}
    yield "whole", (whole := ask(server, question, {"sentences": True}, logprobs=True, top_logprobs=1))
    yield "streamed", ask(server, question, {"sentences": True}, logprobs=True, **streamed)
    yield "withheld", ask(server, question, withhold)
    yield "withheld stream", ask(server, question, withhold, **streamed)
    yield "hedged", ask(server, question, {"mode": "hedge", "min_confidence": 1})
    yield "off", ask(server, question, {"mode": "off"})
    yield "scored", _score(server, abstention={"sentences": True})
    yield "sent to review", (queued := ask(server, question, UNSURE))

    completion_id, review_id = whole.json()["id"], queued.headers["x-knowsvc-review-id"]
    yield "claim", server.http("POST", "/v1/reviews/claim")
    yield "renew", act(server, review_id, "renew")
    yield "give back", act(server, review_id, "release", skip=True)
    yield "resolve", act(server, review_id, "resolve", correct=False, answer="salt")
    yield "resolve again", act(server, review_id, "resolve", correct=True)
    yield "outcome", server.http("GET", f"/v1/reviews/{review_id}?wait=1", "app-key")
    yield "feedback", feedback(server, completion_id, correct=True)
    yield "verdicts", server.http("GET", f"/v1/verdicts/{completion_id}", "app-key")
    for path in ("reviews", "queue", "labels", "calibration?days=", "models", "releases"):
        yield path, server.http("GET", f"/v1/{path}")
    yield "delete item", server.http("DELETE", f"/v1/reviews/{review_id}")
    yield "delete verdicts", server.http("DELETE", f"/v1/verdicts/{completion_id}", "app-key")

    yield "health", server.http("GET", "/health", None)
    yield "ready", (ready := server.http("GET", "/ready", None))
    yield "release", server.http("GET", f"/v1/releases/{ready.json()['release']}")
    yield "promote", server.http("POST", "/v1/releases/base/promote")
    yield "uncalibrated", ask(server, question, None)
    yield "rollback", server.http("POST", "/v1/releases/rollback")

    yield "no key", ask(server, question, key=None)
    yield "weak key", server.http("GET", "/v1/reviews", "app-key")
    yield "bad option", ask(server, question, {"min_confidence": 2})
    yield "bad field", feedback(server, completion_id, correct="yes")
    yield "unknown field", feedback(server, completion_id, correct=True, corect=True)
    yield "bad parameter", server.http("GET", "/v1/reviews?limit=0")
    yield "no item", server.http("GET", "/v1/reviews/rev_0")
    yield "no release", server.http("POST", "/v1/releases/none/promote")
