"""The loop closes: labels become a calibration, and a file to evaluate on."""

import asyncio
import csv
import re
from contextlib import closing
from pathlib import Path
from unittest.mock import AsyncMock

import pytest

from knowsvc.calibration.heads import signals_key
from knowsvc.chat.prompts import FORMAT_1_META_PROMPTS
from knowsvc.engines.local.engine import LocalEngine
from knowsvc.evaluation.questions import load_questions
from knowsvc.releases.registry import Registry
from knowsvc.review import decisions, labels, queue, recorder
from knowsvc.review.database import Database
from knowsvc.review.records import Caller
from knowsvc.settings import Settings
from tests.support.records import record
from tests.support.rows import simulated_rows


def store(work):
    with closing(Database(Settings())) as database:
        asyncio.run(database.write(work))


def decide(connection, made, correct, answer=None):
    decisions.resolve(
        connection, queue.add(connection, made, None, 10_000), Caller(), decisions.Decision(correct, answer)
    )


def key_of(model):
    with closing(LocalEngine(Settings(model=model))) as engine:
        return signals_key(engine.model.identity.key, "base", FORMAT_1_META_PROMPTS["en"])


@pytest.fixture
def label(tiny, monkeypatch):
    """Stores labels on simulated answers of the tiny model. They have no text, so it must not run again."""
    own = key_of(tiny)
    monkeypatch.setattr("knowsvc.core.startup.check_thinking", AsyncMock())
    monkeypatch.setattr(LocalEngine, "complete", pytest.fail)

    def stored(count, kind, seed, key=own):
        def work(connection):
            for number, row in enumerate(simulated_rows(count, seed, slope=4)):
                names = {"signals_key": key, "completion_id": f"c{seed}-{number}"}
                made = record(0.5, kind, question="", signals=row.signals, **names)
                decide(connection, made, row.correct)

        store(work)

    return stored


def test_labels_refit_with_no_model_run_and_only_audits_certify(knowsvc, tiny, label, home):
    command = ("calibrate", "--from-labels", "--model", tiny)
    assert "Too few rows" in knowsvc(*command, fails=True)
    label(300, "review", seed=1)
    label(50, "audit", seed=2, key="another model's")
    printed = knowsvc(*command, "--promote")
    assert "Using 300 of 350 labels" in printed and "No risk is certified" in printed and "Promoted" in printed

    label(300, "audit", seed=3)
    printed = knowsvc(*command)
    release = Registry(home).open(re.search(r"Wrote release (\S+)", printed)[1])
    bound = release.calibration.heads["after"].bound
    assert 90 < bound.rows < 150
    assert bound.threshold(0.2) is not None
    knowsvc("releases", "promote", release.manifest.id, "--model", tiny)
    label(200, "review", seed=4)
    assert "Not promoted" in knowsvc(*command, "--limit", 200, "--promote", fails=True)
    assert "only one of" in knowsvc(*command, "starter", fails=True)


def test_labels_with_their_text_are_scored_again(knowsvc, tiny):
    key = key_of(tiny)

    def work(connection):
        for number, row in enumerate(simulated_rows(60)):
            texts = {"question": f"Who was king {number}?", "draft": f"It was {'Ann' if row.correct else 'Bo'}."}
            names = {"signals_key": key, "completion_id": f"c{number}"}
            decide(connection, record(0.5, "audit", signals=row.signals, **texts, **names), row.correct)

    store(work)
    printed = knowsvc("calibrate", "--from-labels", "--model", tiny)
    assert "60 were scored again from their text" in printed and "Wrote release" in printed


@pytest.mark.parametrize("suffix", ["jsonl", "csv"])
def test_an_export_reads_back_as_it_was_and_no_cell_is_a_formula(knowsvc, tiny, suffix):
    texts = ["=cmd|' /C calc'!A0", '+1, "or"\n-2?', "@你好 <script>", "'=quoted"]

    def work(connection):
        for number, text in enumerate(texts):
            made = record(0.2, "review", question=text, draft=f"{text}!", completion_id=f"c{number}")
            decide(connection, made, correct=number % 2 == 0, answer=None if number % 2 == 0 else f"-{number}|x")
        decide(connection, record(0.2, "review"), correct=False)
        recorder.write(connection, [plain := record(0.9)], 9)
        labels.feedback(connection, plain.completion_id, 0, True, "No question is stored", Caller())

    store(work)
    assert "Wrote 4 of 6 labels" in knowsvc("labels", "export", f"labels.{suffix}")
    questions = load_questions(f"labels.{suffix}")
    assert [(q.question, q.response, q.correct) for q in questions] == [
        (t, f"{t}!", n % 2 == 0) for n, t in enumerate(texts)
    ]
    assert [q.answers for q in questions[:2]] == [(f"{texts[0]}!",), ("-1|x",)]
    if suffix == "csv":
        with Path("labels.csv").open(encoding="utf-8-sig", newline="") as file:
            assert not any(cell.lstrip()[:1] in tuple("=+-@") for row in csv.reader(file) for cell in row)

    assert "exists" in knowsvc("labels", "export", f"labels.{suffix}", fails=True)
    knowsvc("labels", "export", f"bare.{suffix}", "--questions-only")
    assert "4 questions" in knowsvc("eval", f"bare.{suffix}", "--model", tiny, "--max-tokens", 2)
