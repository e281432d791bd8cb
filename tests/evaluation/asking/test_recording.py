"""Record once with a real model, and then grade and fit with none."""

import json
import shutil
from pathlib import Path

import pytest
from safetensors.numpy import load_file

from knowsvc.common.client import Client
from knowsvc.engines.local.engine import LocalEngine
from knowsvc.evaluation.asking.recording import Recording
from knowsvc.evaluation.asking.runner import read_rows
from tests.support.training import written


@pytest.fixture
def record(knowsvc, taught):
    def run(*options, data=taught[1], fails=False):
        asking = ("--model", taught[0], "--max-tokens", 2, "--record", "kept")
        return knowsvc("eval", data, *asking, "--out", "asked", *options, fails=fails)

    return run


def rows_in(report):
    return list(read_rows(Path(report, "rows.jsonl")))


def test_a_recording_is_graded_fitted_and_judged_again_with_no_model(knowsvc, record, taught, home, monkeypatch):
    record("--limit", 240)
    with monkeypatch.context() as patch:
        patch.setattr(LocalEngine, "__init__", lambda *_: pytest.fail("A model was loaded"))
        knowsvc("eval", "kept", "--out", "again", "--grader", "exact")
        release = written(home, knowsvc("calibrate", "kept", "--promote"))
        knowsvc("eval", "kept", "--out", "replayed")
        assert "nothing is asked" in knowsvc("eval", "kept", "--temperature", 1, fails=True)
    knowsvc("eval", taught[1], "--model", taught[0], "--max-tokens", 2, "--limit", 240, "--out", "served")

    asked, again, replayed, served = (
        {row.key: row for row in rows_in(name)} for name in ("asked", "again", "replayed", "served")
    )
    assert {key: row.confidence for key, row in again.items()} == {key: row.confidence for key, row in asked.items()}
    assert "recall" in release.calibration.probes and all("state_probe" in row.signals for row in served.values())
    for key, row in served.items():
        assert (replayed[key].release, replayed[key].correct) == (release.manifest.id, row.correct)
        assert replayed[key].confidence == pytest.approx(row.confidence, abs=0.01)


def test_it_keeps_every_state_and_a_killed_one_resumes(record, monkeypatch):
    record("--limit", 6)
    lines = Path("kept/answers.jsonl").read_bytes()
    last = json.loads(lines.splitlines()[-1])
    states = load_file(f"kept/states/{last['key']}.safetensors")
    assert states.keys() == {"answer", "meta", "claim_check"} and len(states["answer"]) >= len(last["draft"]["entries"])
    assert all(len(entry["top_logprobs"]) == 6 for entry in last["draft"]["entries"])

    Path("kept/answers.jsonl").write_bytes(lines[:-40])
    asked, ask = [], Client.record
    monkeypatch.setattr(Client, "record", lambda self, request: asked.append(request) or ask(self, request))
    record("--limit", 8)
    assert (len(asked), len(Recording(Path("kept")).questions)) == (3, 8)
    assert "was recorded with temperature" in record("--temperature", 1, fails=True)


def test_logged_replies_are_recorded_too(record, tmp_path):
    (tmp_path / "logs.jsonl").write_text(json.dumps({"question": "Why?", "response": "So it is", "correct": False}))
    record(data="logs.jsonl")
    recording = Recording(Path("kept"))
    (draft,) = (recording[key].evidence.draft for key in recording.questions)
    assert (draft.answer, len(draft.states)) == ("So it is", len(draft.entries) + 1)


def test_a_damaged_recording_and_a_folder_of_other_files_are_named(knowsvc, record):
    Path("kept").mkdir()
    Path("kept/notes.txt").write_text("mine")
    assert "neither a recording nor an empty folder" in record(fails=True)
    shutil.rmtree("kept")
    record("--limit", 2)
    next(Path("kept/states").iterdir()).write_bytes(b"torn")
    assert "is damaged or missing" in knowsvc("eval", "kept", fails=True)
    Path("kept/answers.jsonl").write_text("[]\n")
    assert "line 1 is damaged" in knowsvc("eval", "kept", fails=True)


def test_a_repeated_row_gets_another_sample_each_time_and_the_same_ones_in_every_run(knowsvc, tiny):
    Path("same.jsonl").write_text(f"{json.dumps({'question': 'Who?', 'answer': 'Ana'})}\n" * 4)
    for out in ("first", "second"):
        knowsvc("eval", "same.jsonl", "--model", tiny, "--max-tokens", 4, "--temperature", 2, "--out", out)
    first, second = ([row.answer for row in rows_in(out)] for out in ("first", "second"))
    assert len(set(first)) == 4 and first == second
