"""Store one of everything, as this version does: `python -m tests.compatibility.make_stored NAME`.

Run it when a format changes, under a new name. A folder that is already here is never made again: users have its like.
"""

import asyncio
import contextlib
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

from knowsvc.engines.local.engine import LocalEngine
from knowsvc.evaluation.questions import Question
from knowsvc.settings import Settings
from tests.support import servers
from tests.support.chat import request
from tests.support.releases import LAST_LAYER, make_release
from tests.support.tiny import tiny_student
from trainer.cli.main import run
from trainer.continuous.ledger import Ledger
from trainer.continuous.probation import Probation
from trainer.facts import control
from trainer.facts.invention import invent
from trainer.facts.teaching import Course

STORED = Path(__file__).with_name("stored")
COMMON = ("questions.jsonl", "--model", "model", "--max-tokens", "16", "--batch", "2")
# Each is stopped after two of its steps.
RUNS = {
    "esma-full": ("esma", *COMMON, "--scope", "full", "--population", "4"),
    "esma-meta": ("esma", *COMMON, "--scope", "meta", "--population", "4"),
    "esma-adapter": ("esma", *COMMON, "--scope", "adapter", "--population", "4"),
    "rlmf": ("rlmf", *COMMON, "--rank", "1", "--layers", "1", "--lessons", "4", "--supervised-steps", "1"),
}
KINDS = ({}, {"weights": True}, {"patch": True}, {"direct": True, "adapter": LAST_LAYER}, {"readout": True})


def make_model():
    facts, shape = invent(40, seed=0), {"hidden_size": 32, "intermediate_size": 32, "head_dim": 16}
    with tempfile.TemporaryDirectory() as scratch:
        student = tiny_student(Path(scratch, "student"), facts, **shape)
        made = asyncio.run(control.prepare(student, facts, Course(60, 1e-2, seed=0), Path(scratch, "taught")))
        for path in made:
            shutil.move(path, ".")


def make_runs():
    for name, arguments in RUNS.items():
        try:
            run([*arguments, "--steps", "2", "--out", name])
        except SystemExit as ending:
            if ending.code:
                raise
        state = json.loads(Path(name, "run.json").read_text())
        state["identity"]["steps"], state["releases"] = 4, {}
        Path(name, "run.json").write_text(json.dumps(state))
        Path(name, "training.png").unlink()
    ledger = Ledger(rounds=1, used={"chatcmpl-1:0"}, probation=Probation(release="base", before={}))
    ledger.spend(Question(f"What is {number}?") for number in range(10))
    ledger.save(Path())


def make_home():
    """Returns what a server said, and must say again."""
    replies = dict(asyncio.run(make_release(Path("home"), "model", seed, **kind)) for seed, kind in enumerate(KINDS))
    settings = Settings(model="model", home=Path("home"), audit_rate=0, retention_days=0, port=servers.free_port())
    with contextlib.closing(LocalEngine(settings)) as engine, servers.serving_here(engine, settings) as server:
        server.http("POST", f"/v1/releases/{list(replies)[-1]}/promote").raise_for_status()
        body = request("Who is =“<b>”?", abstention={"mode": "review", "min_confidence": 1})
        sent = [server.http("POST", "/v1/chat/completions", json=body).json() for _ in range(2)]
        items = [f"/v1/reviews/{reply['choices'][0]['knowledge']['review_id']}" for reply in sent]
        server.http("POST", f"{items[0]}/resolve", json={"correct": False, "answer": "Nobody"}).raise_for_status()
        paths = (*items, f"/v1/verdicts/{sent[0]['id']}", "/v1/labels")
        return {"replies": replies, "routes": {path: server.http("GET", path).json() for path in paths}}


def main(name):
    (STORED / name).mkdir(parents=True)
    with contextlib.chdir(STORED / name), tempfile.TemporaryDirectory() as unused:
        os.environ["KNOWSVC_HOME"] = unused
        make_model()
        make_runs()
        Path("expected.json").write_text(json.dumps(make_home(), indent=1))
        for lock in Path().rglob("*.lock"):
            lock.unlink()


if __name__ == "__main__":
    main(sys.argv[1])
