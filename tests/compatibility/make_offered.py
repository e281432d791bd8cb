"""Pin what this version offers and stores while it serves: `python -m tests.compatibility.make_offered NAME`.

Run it for each release, under a new name. A folder that is already here is never made again.
"""

import json
import random
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from shutil import copytree, ignore_patterns

from tests.compatibility import visit
from tests.compatibility.visit import OFFERED, QUESTIONS
from tests.support import servers
from tests.support.postgres import find_programs, running_postgres
from tests.support.reviewing import act, ask, claim, feedback, get, queued
from trainer.facts.invention import invent

CALIBRATIONS = (["--samples", "4"], ["--probe", "--samples", "4"], ["--probe"])
# How far a training run has come, which the server shows as metrics.
PROGRESS = {"format": 1, "step": 1, "steps": 2, "reward": 0.5, "d_prime": 1.0, "yes_ratio": 0.5, "time": 1.0}


def calibrate(server, data):
    """The model's surer answers are mostly taken as right, so that each calibration certifies a risk."""
    texts, draw = [fact.question for fact in invent(200, seed=1)], random.Random(0)
    choices = [ask(server, text, {"synthetic": True}, max_tokens=2).json()["choices"][0] for text in texts]
    scores = [choice["knowledge"]["signals"]["mean_logprob"] for choice in choices]
    right = [(score > statistics.median(scores)) != (draw.random() < 0.03) for score in scores]
    answers = [choice["message"]["content"] if ok else "nothing" for choice, ok in zip(choices, right, strict=True)]
    rows = [{"question": text, "answers": [answer]} for text, answer in zip(texts, answers, strict=True)]
    data.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    env = servers.environment(server.home) | {"KNOWSVC_URL": server.url, "KNOWSVC_API_KEY": "admin-key"}
    for options in CALIBRATIONS:
        arguments = ["calibrate", data, "--max-tokens", "2", "--promote", "--force", *options]
        subprocess.run([sys.executable, "-m", "knowsvc", *arguments], env=env, check=True)
    return [text for _, text in sorted(zip(scores, texts, strict=True))]


def fill(server, application, least_sure_first):
    """Decided audits and an open one, feedback, an open review, and a decided one whose webhook has failed."""
    for number, text in enumerate((*least_sure_first[:2], *least_sure_first[-2:])):
        ask(server, text, {"max_risk": 0.3}, max_tokens=2)
        act(server, claim(server)["id"], "resolve", correct=bool(number % 2)).raise_for_status()
    ask(server, QUESTIONS[1], None).raise_for_status()
    feedback(server, ask(server, QUESTIONS[1], {"audit": False}).json()["id"], correct=True).raise_for_status()
    queued(server, QUESTIONS[0], headers=visit.RETRY)
    act(server, queued(server, QUESTIONS[2]), "resolve", correct=False, answer="Nobody").raise_for_status()
    servers.wait_until(lambda: application.received)
    get(server, "/v1/reviews")


def dump(database_url):
    """The statements alone, without the settings and comments that tie a dump to one version of PostgreSQL."""
    command = [find_programs() / "pg_dump", "--inserts", "--no-owner", "--no-privileges", database_url]
    lines = subprocess.run(command, capture_output=True, check=True, encoding="utf-8").stdout.splitlines()
    return "".join(f"{line}\n" for line in lines if line and not line.startswith(("--", "\\", "SET ", "SELECT ")))


def store(folder, scratch, postgres):
    database_url, down = postgres.new_database(), [500] * 100
    with visit.serving(scratch / "home", statuses=down) as running:
        texts = calibrate(running[0], scratch / "questions.jsonl")
        fill(*running, texts)
    with visit.serving(scratch / "home", database_url, statuses=down) as running:
        fill(*running, texts)
    copytree(scratch / "home", folder / "home", ignore=ignore_patterns("*.log", "*.lock", "calibrating"))
    (folder / "home" / "training.json").write_text(json.dumps(PROGRESS))
    (folder / "postgresql.sql").write_text(dump(database_url), encoding="utf-8")


def pin(folder, scratch, postgres):
    with visit.reopened(folder, scratch / "alone") as running:
        expected = {"sqlite": visit.records(*running), "verdicts": visit.verdicts(running[0])}
        (folder / "facts.json").write_text(json.dumps(visit.facts(running[0]), indent=0) + "\n")
    with visit.reopened(folder, scratch / "shared", postgres.new_database()) as running:
        expected["postgresql"] = visit.records(*running)
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")


def main(name):
    (OFFERED / name).mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch, running_postgres() as postgres:
        store(OFFERED / name, Path(scratch), postgres)
        pin(OFFERED / name, Path(scratch), postgres)


if __name__ == "__main__":
    main(sys.argv[1])
