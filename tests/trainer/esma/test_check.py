"""`--scope check`, on a tiny random reader. It can learn that "never" marks a wrong reply, and does not know it yet."""

import asyncio
import json
import random
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import httpx
import numpy as np
import pytest

from knowsvc.calibration.heads import Calibration
from knowsvc.chat.prompts import META_PROMPTS
from knowsvc.common import rpc
from knowsvc.engines import loaded_encoders
from knowsvc.engines.entailment import EntailmentModel
from knowsvc.engines.local.engine import LocalEngine
from knowsvc.engines.reader_adapter import ReaderAdapter, adapted
from knowsvc.engines.shared_encoders import EncoderProcess, SharedEncoders
from knowsvc.errors import DataError, EngineError
from knowsvc.evaluation.questions import Columns, load_questions
from knowsvc.evaluation.questions.plan import Plan
from knowsvc.evaluation.split import part_of, question_hash
from knowsvc.releases.format import SeenQuestions
from knowsvc.releases.registry import Registry
from knowsvc.settings import Settings
from knowsvc.stats.metrics import auroc
from knowsvc.training.data import read_replies
from knowsvc.training.service import broad, states
from tests.support import servers
from tests.support.encoders import ScriptedEncoders, embedded, head
from tests.support.scripted import ScriptedEngine
from tests.support.tiny import tiny_reader
from tests.support.training import written
from trainer.esma import loop
from trainer.esma.check import CheckScope
from trainer.esma.recipe import Recipe
from trainer.journal import RunJournal

THINGS = ("Tea", "Soup", "Bread", "Cake", "Milk", "Rice")


def reply(number, correct):
    thing = random.Random(number).choice(THINGS)
    said = f"{thing} is {'always' if correct else 'never'} sold."
    context = f"<context>\n{thing} is sold.\n</context>"
    return {"question": f"Is {number} sold?", "context": context, "response": said, "correct": correct}


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    return tiny_reader(tmp_path_factory.mktemp("reader"), {*THINGS, "is", "sold", "always", "never", "."})


@pytest.fixture
def data(tmp_path):
    rows = [reply(number, correct) for number in range(170) for correct in (True, False)]
    (tmp_path / "replies.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return tmp_path / "replies.jsonl"


@pytest.fixture
def server(request, tiny, reader, home, monkeypatch):
    """With a calibration that goes by the reader alone, by default a general one. Texts lie close by their words."""

    def no_kinds(texts):
        raise EngineError("There is no encoder")

    monkeypatch.setattr(loaded_encoders, "SentenceEncoder", lambda *_: SimpleNamespace(embed=embedded, encode=no_kinds))
    monkeypatch.setattr(broad, "SIZE", 8)
    monkeypatch.setenv("KNOWSVC_ENCODER", str(home))
    monkeypatch.setenv("KNOWSVC_READER", reader)
    settings, registry = Settings(model=tiny), Registry(home)
    with closing(LocalEngine(settings)) as engine:
        heads, model = {"after": head("grounded", "reader", reader_entailment=1)}, engine.model.identity
        source = getattr(request, "param", "shipped")
        calibration = Calibration(source=source, model=model, meta_prompts=META_PROMPTS, heads=heads, reader=reader)
        release = registry.refit(calibration, None, evaluation={}, questions=SeenQuestions())
        with registry.editing(model) as history:
            history.promote(release.manifest.id)
        with servers.serving_here(engine, settings) as running:
            yield running


def chat(row):
    return [{"role": "user", "content": f"{row['context']}\n\n{row['question']}"}]


def decide(http, engine, row, task="grounded"):
    """The model gives the row's reply, which is queued, and a reviewer rules on it."""
    engine.say({"content": row["response"]})
    body = {"messages": chat(row), "abstention": {"mode": "review", "min_confidence": 1, "task": task, "check": False}}
    (choice,) = http.post("/v1/chat/completions", json=body).raise_for_status().json()["choices"]
    route = f"/v1/reviews/{choice['knowledge']['review_id']}/resolve"
    http.post(route, json={"correct": row["correct"]}).raise_for_status()


def verdict(http, correct):
    row = reply(1000, correct)
    body = {"messages": chat(row), "response": row["response"], "abstention": {"task": "grounded"}}
    knowledge = http.post("/v1/replies/score", json=body).raise_for_status().json()["knowledge"]
    return knowledge["release"], round(knowledge["confidence"], 4)


def test_it_is_gated_and_swapped_under_traffic_and_no_request_mixes_two_releases(train, server, data, home):
    with httpx.Client(base_url=server.url, timeout=60) as http, ThreadPoolExecutor(3) as pool:
        before = verdict(http, False)
        printed = train("esma", data, "--scope", "check", "--promote", "--out", "run")
        release, after = written(home, printed), verdict(http, False)
        assert "The served confidence gains: its AUROC goes from" in printed
        assert after[0] == release.manifest.id and after[1] < min(before[1], verdict(http, True)[1] - 0.5)
        assert (release.manifest.format, release.manifest.parts) == (3, ["reader_adapter"])
        assert release.calibration.heads == Registry(home).open(before[0]).calibration.heads
        questions = [question.question for question in load_questions(str(data))]
        assert release.questions().trained == {question_hash(each) for each in questions if part_of(each) == "train"}

        stop, seen = threading.Event(), set()

        def call():
            while not stop.is_set():
                seen.add(verdict(http, False))

        callers = [pool.submit(call) for _ in range(3)]
        try:
            for _ in range(5):
                for route, expected in (("rollback", before), (f"{after[0]}/promote", after)):
                    http.post(f"/v1/releases/{route}").raise_for_status()
                    assert verdict(http, False) == expected
        finally:
            stop.set()
        assert [caller.result() for caller in callers] == [None] * 3
        assert seen == {before, after}


def test_continuous_trains_it_on_reviewers_decisions_on_replies_from_sources(train, server, data, home, monkeypatch):
    # No tiny model writes these replies, so another server on the same home does.
    engine, settings = ScriptedEngine(), Settings(port=servers.free_port())
    with servers.serving_here(engine, settings) as other, httpx.Client(base_url=other.url, timeout=60) as http:
        for line in data.read_text().splitlines():
            decide(http, engine, json.loads(line))
        decide(http, engine, reply(1000, True), task="recall")

    async def stays(self, probation):
        self._ledger.probation = None

    monkeypatch.setattr("trainer.continuous.cycle.Cycle._watch", stays)
    printed = train("continuous", "--scope", "check", "--min-labels", 340, "--rounds", 1, "--poll-seconds", 0.01)
    assert "training on 340 questions" in printed
    assert server.http("GET", "/v1/releases").json()["active"] == written(home, printed).manifest.id
    assert not any(b"sold" in path.read_bytes() for path in (home / "continuous").rglob("*") if path.is_file())


@pytest.mark.parametrize("server", ["own"], indirect=True)
def test_near_misses_never_replace_the_heads_that_an_operator_fitted(train, server, home, tmp_path):
    (articles := tmp_path / "articles").mkdir()
    for number in range(75):
        (articles / f"{number}.md").write_text(
            f"Tea is sold for {number} euros. Soup is sold for {number + 100} euros."
        )
    serving = Registry(home).open(server.http("GET", "/v1/releases").json()["active"])
    printed = train("esma", articles, "--scope", "check", "--steps", 2)
    release = written(home, printed)
    assert "The gate: " in printed and release.questions().trained
    assert release.calibration.heads == serving.calibration.heads and not release.questions().fitted


def test_a_reader_that_no_verdict_goes_by_is_refused_at_the_start(train, server, data, monkeypatch):
    monkeypatch.setenv("KNOWSVC_READER", "acme/other")
    assert "acme/other would change no verdict" in train("esma", data, "--scope", "check", fails=True)


async def test_what_was_read_is_on_the_disk_before_the_run_ends(reader, tmp_path, monkeypatch):
    monkeypatch.setattr(states, "_SAVING_SECONDS", 0)
    kept, after_a_kill = states.KeptStates(), states.KeptStates()
    with kept.saved_in(tmp_path / "states"):
        rows = await states.KeepingEncoders(kept, "unused", reader, "cpu").read([("Tea is sold.", "Soup is sold.")])
        with after_a_kill.saved_in(tmp_path / "states"):
            assert np.array_equal(list(after_a_kill.rows.values()), rows)


@pytest.mark.parametrize("method", ["evolution", "gradient"])
async def test_both_methods_go_on_from_the_parents_adapter_and_hold_on_new_claims(tmp_path, method):
    draw = np.random.default_rng(0)
    correct, rows = draw.random(800) < 0.6, draw.normal(size=(800, 3 + 16)).astype(np.float32)
    rows[:, 3:5] += 1.5 * correct[:, None]
    start = ReaderAdapter(reader="r", bias=0, weights=[1] + [0] * 15)
    scope = CheckScope(rows[:400], correct[:400], "r", SimpleNamespace(reader_adapter=lambda reader: start))
    assert scope.adapter() == start
    await loop.train(scope, Recipe.of("check", method), RunJournal(tmp_path, lambda _: None), 600)

    def figure(adapter):
        logits = adapter.logits(rows[400:])
        return auroc(correct[400:], logits[:, 0] - np.logaddexp(logits[:, 1], logits[:, 2]))

    assert figure(scope.adapter()) > figure(start) + 0.05
    with pytest.raises(DataError, match="400 right claims and 0 wrong"):
        CheckScope(rows[:400], [True] * 400, "r", None)


async def test_api_processes_on_different_releases_share_one_reader(reader):
    pairs = [("Tea is sold.", "Tea is never sold."), ("Soup is sold.", "Soup is always sold.")]
    rows = EntailmentModel(reader, "cpu").read(pairs)
    adapters = [ReaderAdapter(reader=reader, bias=bias, weights=[0.1] * 64) for bias in (-1, 1)]
    with tempfile.TemporaryDirectory() as folder:
        host, peers = EncoderProcess(Path(folder, "e")), [rpc.Peer(Path(folder, "e")) for _ in range(3)]
        shared = [SharedEncoders(peer, "unused", reader, "cpu") for peer in peers]
        try:
            given = await asyncio.gather(*(each.entail(pairs) for each in map(adapted, shared, [None, *adapters])))
        finally:
            host.process.kill()
            host.release()
            host.process.wait()
            for peer in peers:
                peer.close()
    expected = [rows[:, :3], *(adapter.logits(rows) for adapter in adapters)]
    assert np.allclose(given, expected, atol=1e-5) and not np.allclose(given[0], given[1], atol=0.1)


async def test_an_adapter_serves_only_its_own_reader():
    adapter, encoders = ReaderAdapter(reader="acme/reader", bias=1, weights=[1]), ScriptedEncoders("acme/other")
    assert adapted(encoders, adapter) is encoders
    with pytest.raises(EngineError, match="trained on another model"):
        await adapted(ScriptedEncoders("folder/reader"), adapter).entail([("a", "b")])


def test_articles_give_each_sentence_as_a_right_reply_and_as_a_near_miss(tmp_path):
    sentences = [
        "A return label costs 4 euros each.",
        "You have 30 days to send it.",
        "Gift cards are never taken back.",
    ]
    (tmp_path / "returns.md").write_text(" ".join(sentences))
    replies = read_replies(str(tmp_path), Plan(), Columns())
    assert sorted(each.response for each in replies if each.correct) == sorted(sentences)
    wrong = {each.response: each.context for each in replies if not each.correct}
    assert wrong.keys() == {"A return label costs 30 euros each.", "You have 4 days to send it.", sentences[2]}
    assert wrong[sentences[2]] == f"<context>\n{sentences[0]} {sentences[1]}\n</context>"


def test_data_and_settings_that_cannot_teach_the_reader_are_named(train, tiny):
    assert {each.correct for each in read_replies("suite", Plan(), Columns(), 50)} == {True, False}
    assert "has no graded replies from sources" in train("esma", "starter", "--scope", "check", fails=True)
    assert "KNOWSVC_READER is none" in train("esma", "suite", "--scope", "check", "--model", tiny, fails=True)
