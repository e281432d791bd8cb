"""From labels to a promotion, and from worse labels to a rollback."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import pytest

from knowsvc.engines.local.engine import LocalEngine
from knowsvc.evaluation.grading import matches_alias
from knowsvc.evaluation.questions import Question, load_questions
from knowsvc.evaluation.split import is_held_out
from knowsvc.settings import Settings
from knowsvc.stats.bootstrap import Estimate
from tests.support import servers
from tests.support.chat import request
from trainer.continuous.ledger import GATES_PER_QUESTION, Ledger
from trainer.continuous.probation import Probation


def live_traffic(server, questions, is_right):
    """Every answer is audited, and a reviewer rules on each."""
    with httpx.Client(base_url=server.url, timeout=60) as http, ThreadPoolExecutor(8) as pool:
        bodies = [request(question.question, max_tokens=2) for question in questions]
        list(pool.map(lambda body: http.post("/v1/chat/completions", json=body).raise_for_status(), bodies))
        gold = {question.question: question.answers for question in questions}
        for item in http.get("/v1/reviews?status=open&limit=1000").json()["data"]:
            correct = is_right(item["draft"], gold[item["messages"][0]["content"]])
            http.post(f"/v1/reviews/{item['id']}/resolve", json={"correct": correct}).raise_for_status()


def test_labels_are_trained_on_gated_and_swapped_in_and_worse_live_figures_roll_that_back(taught, home, tmp_path):
    questions, log = load_questions(str(taught[1])), tmp_path / "trainer.log"
    settings = Settings(model=str(taught[0]), audit_rate=1)
    options = ("--min-labels", 560, "--poll-seconds", 0.5, "--rounds", 1, "--max-tokens", 2, "--steps", 60)
    command = [sys.executable, "-m", "trainer", "continuous", *map(str, options), "--url", f"127.0.0.1:{settings.port}"]

    def says(text):
        servers.wait_until(lambda: text in log.read_text() or trainer.poll() is not None, seconds=300)
        assert text in log.read_text(), log.read_text()

    with log.open("w") as output:
        trainer = subprocess.Popen(command, env=servers.environment(home), stdout=output, stderr=output)
    try:
        says("Trying again")
        with closing(LocalEngine(settings)) as engine, servers.serving_here(engine, settings) as server:
            says("0 of 560 new ones are in")
            live_traffic(server, questions, matches_alias)
            says("Watching")
            promoted = server.http("GET", "/v1/releases").json()["active"]
            assert f"Promoted: {promoted} is active" in log.read_text()

            # The world changes: what the model is sure of is now wrong.
            live_traffic(server, questions[:150], lambda draft, gold: not matches_alias(draft, gold))
            says(f"Rolled back to base, from {promoted}: its live Brier score")
            assert trainer.wait(60) == 0
            assert server.http("GET", "/v1/releases").json()["active"] == "base"
    finally:
        trainer.kill()
    ledger = Ledger.open(home / "continuous")
    assert (len(ledger.used), set(ledger.gates.values()), ledger.probation) == (560, {1}, None)
    left = b"".join(path.read_bytes() for path in (home / "continuous").rglob("*") if path.is_file())
    assert left and not any(question.question.encode() in left for question in questions)


def test_a_held_out_question_meets_only_so_many_gates(tmp_path):
    questions = [Question(f"What is {number}?") for number in range(50)]
    for _ in range(GATES_PER_QUESTION):
        ledger = Ledger.open(tmp_path)
        assert ledger.unspent(questions) == questions
        ledger.spend(questions * 2)
        ledger.save(tmp_path)
    assert Ledger.open(tmp_path).unspent(questions) == [each for each in questions if not is_held_out(each.question)]


def figures(labels, brier, kind="weighted", accuracy=0.2):
    estimate = {"value": brier, "low": brier - 0.03, "high": brier + 0.03}
    own = {"effective_labels": labels, "brier": estimate, "ece": {"value": 0.1, "low": 0, "high": 0.2}}
    own["accuracy"] = {"value": accuracy}
    return {"data": [{"release": "new", "labels": {"total": labels}, kind: own}]}


@pytest.fixture
def probation():
    return Probation(release="new", before={"weighted": {"brier": Estimate(value=0.15, low=0.12, high=0.18)}})


def test_a_release_is_looked_at_three_times_and_stays_unless_it_is_clearly_worse(probation):
    assert probation.look(figures(99, 0.9), 400) is None
    assert probation.look(figures(100, 0.2), 400) is None
    assert probation.look(figures(199, 0.9), 400) is None
    assert not probation.is_over
    assert "0.220 on 400 labels, against 0.150" in probation.look(figures(400, 0.22), 400)
    assert probation.is_over


@pytest.mark.parametrize(("accuracy", "brier", "stays"), [(0.45, 0.3, True), (0.2, 0.3, False), (0.45, 0.6, False)])
def test_a_rise_in_accuracy_is_no_reason_to_roll_back(probation, accuracy, brier, stays):
    probation.before["weighted"]["accuracy"] = Estimate(value=0.2)
    assert (probation.look(figures(400, brier, accuracy=accuracy), 400) is None) == stays


def test_figures_of_the_labelled_answers_are_not_held_against_those_of_all(probation):
    assert probation.look(figures(400, 0.9, "unweighted"), 400) is None
    assert probation.is_over and not probation.compared
