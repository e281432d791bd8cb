"""A home whose labels and certificate are another model's: what says so, and the way back."""

import asyncio
import re
from contextlib import closing
from dataclasses import replace

from knowsvc.engines.local.engine import LocalEngine
from knowsvc.evaluation.questions import load_questions
from knowsvc.review import decisions, queue
from knowsvc.review.database import Database
from knowsvc.review.records import Caller
from knowsvc.settings import Settings
from tests.support import profiles, servers
from tests.support.records import record
from tests.support.reviewing import ask, get
from tests.support.servers import wait_until

CONFIG = '[profiles.support]\nmode = "abstain"\nmax_risk = 0.5\n\n[profiles.sales]\nmin_confidence = 0.7\n'


def store_old_audits(questions):
    """The old model was sure of every answer, and was right about one in four."""

    def work(connection):
        for number, question in enumerate(questions):
            is_right, gold = number % 4 == 0, question.answers[0]
            text = {"question": question.question, "draft": gold if is_right else "Something else."}
            made = record(0.9, "audit", **text, signals={"mean_logprob": -0.1}, signals_key="the old model's")
            made = replace(made, knowledge=made.knowledge.model_copy(update={"profile": "support"}))
            item = queue.add(connection, made, None, 10_000)
            decisions.resolve(connection, item, Caller(), decisions.Decision(is_right, None if is_right else gold))

    with closing(Database(Settings())) as database:
        asyncio.run(database.write(work))


def test_a_profile_without_a_certificate_shows_everywhere_until_its_questions_are_asked_again(
    taught, knowsvc, tmp_path, monkeypatch, caplog
):
    model, questions = str(taught[0]), load_questions(str(taught[1]))[:300]
    profiles.configure(tmp_path, monkeypatch, CONFIG)
    store_old_audits(questions)
    settings = Settings(model=model)
    with closing(LocalEngine(settings)) as engine, servers.serving_here(engine, settings) as server:

        def verdict():
            reply = ask(server, questions[0].question, {"profile": "support"}).raise_for_status().json()
            return reply["choices"][0]["knowledge"]

        def gauge():
            return re.search(r'knowsvc_uncertified\{profile="support"\} (\S+)', server.http("GET", "/metrics").text)[1]

        assert get(server, "/ready")["uncertified"] == ["support"]
        assert (verdict()["reason"], gauge()) == ("risk_not_certified", "1.0")
        command = "calibrate --from-labels --profile support --promote"
        assert command in caplog.text
        assert command in " ".join(knowsvc("doctor", "--url", server.url, fails=True).split())

        printed = knowsvc(*command.split(), "--url", server.url, "--max-tokens", 4)
        assert f"{len(questions)} of the {len(questions)} questions are random audits" in printed
        old, new = map(float, re.search(r"(?s)old model +new model.*?Accuracy +(\S+) +(\S+)", printed).groups())
        assert old < 0.35 < new

        assert get(server, "/ready")["uncertified"] == []
        assert verdict()["threshold"] is not None
        wait_until(lambda: gauge() == "0.0")
        assert "max_risk" not in knowsvc("doctor", "--url", server.url)
