"""Teach a tiny model, calibrate it in each way that a user can, and pin the verdicts that each release gives."""

import asyncio
import json
import shutil
from pathlib import Path

from knowsvc.evaluation.questions import Question
from knowsvc.evaluation.split import is_held_out
from tests.compatibility.used import examples, exchanges, opening
from tests.compatibility.used.exchanges import pinned, sent
from tests.compatibility.used.opening import command
from tests.support import servers
from tests.support.chat import request
from tests.support.reviewing import get
from tests.support.tiny import tiny_student
from trainer.cli.main import run as run_trainer
from trainer.facts import control
from trainer.facts.teaching import Course

SHAPE = {"hidden_size": 32, "intermediate_size": 64, "head_dim": 16, "max_position_embeddings": 4096}
OPTIONS = {"plain": {}, "early": {"decide": "early"}, "no meta pass": {"meta": False}}
RISKS = {
    "max_risk": {"mode": "abstain", "max_risk": 0.2},
    "max_risk out of reach": {"mode": "abstain", "max_risk": 0.001},
}
# No pinned confidence lies this near its threshold, so no processor's rounding changes a decision.
MARGIN = 2e-3


def write(name, rows):
    Path(name).write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return name


def make_model():
    course_work = [*examples.FACTS, *(Question(text, ("none",), context=text) for text in examples.texts())]
    student = tiny_student(Path("student"), course_work, **SHAPE)
    model, _ = asyncio.run(control.prepare(student, course_work, Course(24, 1e-2, seed=0), Path("taught")))
    shutil.move(model, "model")


def make_self_calibrated():
    with opening.serving("self-calibrated", auto_calibrate=True) as server:
        servers.wait_until(lambda: get(server, "/ready")["calibrating"] is None, seconds=1800)
        assert get(server, "/ready")["release"] != "base"


def make_calibrated():
    """The ids of an own calibration, of a profile's from the recording, and of a readout, which is not promoted."""
    own = write("own.jsonl", examples.rows(recall=460, grounded=200, choice=120, fields=120))
    recorded = write("recorded.jsonl", examples.rows(recall=28, grounded=20, seed=1))
    facts = write("facts.jsonl", examples.rows(recall=460))
    write("questions.jsonl", examples.rows(recall=160))
    with opening.serving("calibrated") as server:
        command("esma", facts, "--scope", "meta", "--steps", 20, "--out", "esma", program=run_trainer)
        releases = {"readout": newest(server)}
        command("calibrate", recorded, "--profile", "sales", "--record", "recording", "--promote", "--force")
        releases["profile"] = newest(server)
        command("calibrate", own, "--probe")
        releases["own"] = newest(server)
        command("releases", "promote", releases["own"])
    assert len(set(releases.values())) == 3
    return releases


def newest(server):
    made = [release for release in get(server, "/v1/releases", "admin-key")["data"] if release["created"]]
    return max(made, key=lambda release: release["created"])["id"]


def pin_self_calibrated():
    with opening.serving("self-calibrated") as server:
        return {"release": get(server, "/ready")["release"], "verdicts": scored(server, {}) | answered(server, OPTIONS)}


def pin_calibrated(releases):
    with opening.serving("calibrated") as server:
        found = {"releases": releases, "own": scored(server, {"sentences": True}) | answered(server, OPTIONS | RISKS)}
        found["certified"] = scored(server, {"max_risk": 0.2}, every=3)
        found["profile"] = scored(server, {"profile": "sales"}, every=4)
        found["certificates"] = exchanges.certificates(server, releases["own"])
        found["recording"] = exchanges.replayed_recording()
        server.http("POST", f"/v1/releases/{releases['readout']}/promote?force=true").raise_for_status()
        found["readout"] = answered(server, OPTIONS)
    return found


def scored(server, options, every=1):
    found = {}
    for name, body in list(examples.scored_requests().items())[::every]:
        asked = sent("POST", "/v1/replies/score", "admin-key", body | {"abstention": options})
        found[name] = pinned(server, asked, verdict)
        assert found[name]["status"] == 200, name
    return found


def answered(server, ways):
    """The model's own answers. The questions are held out, so that none lies on a certified threshold."""
    held_out = [fact.question for fact in examples.FACTS if is_held_out(fact.question)]
    bodies = {}
    for question in held_out[:3]:
        for name, options in ways.items():
            bodies[f"{name}: {question}"] = request(question, abstention=options)
    grammar = {"choice": ["coal", "copper", "wool"]}
    bodies["a grammar"] = request("What does the town of Vodikroth export?", structured_outputs=grammar)
    found = {}
    for name, body in bodies.items():
        found[name] = pinned(server, sent("POST", "/v1/chat/completions", "admin-key", body), completion)
        assert found[name]["status"] == 200, name
    return found


def verdict(reply):
    knowledge = reply["knowledge"]
    if knowledge["confidence"] and knowledge["threshold"]:
        assert abs(knowledge["confidence"] - knowledge["threshold"]) > MARGIN, knowledge
    signals = {name: round(value, 5) for name, value in knowledge["signals"].items()}
    return {"knowledge": knowledge | {"signals": signals}}


def completion(reply):
    (choice,) = reply["choices"]
    return {"choices": [{"message": {"content": choice["message"]["content"]}, **verdict(choice)}]}
