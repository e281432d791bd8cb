"""`eval` and `calibrate` where prompts are too long, the upstream fails, the disk fills or the command is killed."""

import asyncio
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from knowsvc.engines.base import NextToken
from knowsvc.errors import EngineError, PromptTooLongError
from knowsvc.evaluation.asking.runner import read_rows
from knowsvc.releases.registry import Registry
from knowsvc.settings import Settings
from knowsvc.training.service import Trial
from tests.support.full_disk import room_for
from tests.support.rows import MODEL, simulated_rows
from tests.support.scripted import ScriptedEngine
from tests.support.servers import serving_here, wait_until

REPORT = ("report.json", "report.html", "rows.jsonl")


class Upstream(ScriptedEngine):
    """It says Paris to question N, and is surer of some. `fault` strikes each N that is a multiple of ten."""

    def __init__(self):
        super().__init__()
        self.asked, self.fault, self.has_context = [], None, False

    def strikes(self, fault, request):
        return self.fault == fault and number_of(request) % 10 == 0

    async def score_next(self, request, groups):
        if self.strikes("long meta", request):
            raise PromptTooLongError("The prompt is too long")
        if self.strikes("check" if "Check this" in request["messages"][-1]["content"] else "meta", request):
            raise EngineError("The upstream server is busy")
        return NextToken([-1.0 - number_of(request) % 7, -2.0])

    async def score_reply(self, request, reply, top_logprobs):
        raise PromptTooLongError("The prompt is too long")

    async def complete(self, request):
        if request["max_tokens"] == 1:
            return await super().complete(request)
        if len(request["messages"][0]["content"]) > 500 and not self.has_context:
            raise PromptTooLongError("The prompt is too long")
        if "n" in request:
            if self.strikes("samples", request):
                raise EngineError("The upstream server is busy")
            return await super().complete(request)
        self.asked.append(number_of(request))
        while self.strikes("stall", request):
            await asyncio.sleep(0.05)
        self.logprob = -0.1 - number_of(request) % 11 / 10
        return await super().complete(request | {"logprobs": not self.strikes("logprobs", request)})


def number_of(request):
    found = re.search(r"\d+", request["messages"][0]["content"])
    return int(found[0]) if found else 1


def questions(count, start=1, padding=""):
    return [
        {"question": f"Where is gate {number}?{padding}", "answer": "Paris" if number % 11 + number % 3 < 6 else "Rome"}
        for number in range(start, start + count)
    ]


def report(folder="out"):
    return json.loads(Path(folder, "report.json").read_text())


def files_of(folder="out"):
    return {name: Path(folder, name).read_bytes() for name in REPORT}


@pytest.fixture
def upstream():
    return Upstream()


@pytest.fixture
def url(upstream):
    with serving_here(upstream, Settings()) as running:
        yield "--url", running.url


def test_rows_that_exceed_the_context_are_in_no_figure_and_are_counted(knowsvc, jsonl, url, upstream):
    too_long = questions(40, start=500, padding=" Say." * 100)
    too_long[0] |= {"response": "Paris", "correct": True}
    knowsvc("eval", jsonl(questions(120), "fit.jsonl"), *url, "--out", "fit")
    printed = knowsvc("eval", jsonl(questions(120) + too_long), *url, "--out", "out")

    for figures in ("n", "auroc", "overall", "thresholds", "automation", "unscored", "ungraded"):
        assert report()[figures] == report("fit")[figures]
    assert (report()["unanswered"], report()["tasks"]["recall"]["unanswered"]) == ({"prompt_too_long": 40}, 40)
    assert "40 questions went unanswered" in printed and re.search(r"recall +160 +0 +0 +0 +40 ", printed)
    assert "40 questions went unanswered" in Path("out/report.html").read_text()
    assert "40 questions went unanswered or failed" in knowsvc("eval", "--compare", "fit", "out")

    upstream.asked, upstream.has_context = [], True
    knowsvc("eval", jsonl(questions(120) + too_long[1:]), *url, "--out", "out")
    assert (report()["n"], sorted(upstream.asked)) == (159, list(range(501, 540)))


def test_calibrate_leaves_them_out_and_counts_them(knowsvc, jsonl, url, home):
    def calibrated(rows):
        printed = knowsvc("calibrate", jsonl(rows), *url)
        release = Registry(home).open(re.search(r"Wrote release (\S+)", printed)[1])
        return printed, release.calibration.heads, json.loads((release.folder / "evaluation.json").read_text())

    _, heads, figures = calibrated(questions(120))
    printed, heads_with, figures_with = calibrated(questions(120) + questions(40, start=500, padding=" Say." * 100))
    assert (figures_with["overall"], heads_with) == (figures["overall"], heads)
    assert figures_with["unanswered"] == {"prompt_too_long": 40}
    assert "40 of 160 questions got no verdict" in printed


@pytest.mark.parametrize("reason", ["prompt_too_long", "meta_pass_failed", "a_reason_of_a_later_server"])
def test_the_gate_reads_no_row_that_lacks_a_verdict_on_either_side(tmp_path, reason):
    rival, rows = simulated_rows(400), simulated_rows(400)
    lost = {"reason": reason, "confidence": None, "knows": False, "correct": False, "signals": {}}
    lines = [row.model_dump() | (lost if at >= 300 else {}) for at, row in enumerate(rows)]
    (tmp_path / "saved").write_text("".join(json.dumps(line) + "\n" for line in lines))
    with_lost = Trial(rival, list(read_rows(tmp_path / "saved")), MODEL, (), answers_trained=True)
    assert with_lost.comparison == Trial(rival[:300], rows[:300], MODEL, (), answers_trained=True).comparison


def test_a_run_with_no_answer_at_all_names_the_cause_and_keeps_the_last_report(knowsvc, jsonl, url):
    knowsvc("eval", jsonl(questions(5)), *url, "--out", "out")
    before = files_of()
    said = knowsvc("eval", jsonl(questions(5, padding=" Say." * 100)), *url, "--out", "out", fails=True)
    assert "None of the 5 questions got an answer with a verdict: 5 prompt_too_long" in said
    assert files_of() == before


@pytest.mark.parametrize("record", [(), ("--record", "kept")])
@pytest.mark.parametrize(
    ("fault", "reason"),
    [("meta", "meta_pass_failed"), ("samples", "samples_failed"), ("logprobs", "logprobs_unavailable")],
)
def test_failed_rows_fail_the_run_and_are_asked_again(knowsvc, jsonl, url, upstream, fault, reason, record):
    command = ("eval", jsonl(questions(30)), *url, "--out", "out", "--samples", 4, *record)
    upstream.fault = fault
    assert f"3 of 30 questions failed (3 {reason})" in knowsvc(*command, fails=True)
    # A reply whose meta pass failed still has a verdict, from the head that does without it.
    scored = 30 if fault == "meta" else 27
    assert (report()["n"], report()["failed"], report()["unscored"]) == (scored, {reason: 3}, {})
    assert "<h1>This run is unfinished: 3 questions failed" in Path("out/report.html").read_text()
    if record:
        assert "3 of 30 questions failed" in knowsvc("eval", "kept", fails=True)

    upstream.fault, upstream.asked = None, []
    knowsvc(*command)
    assert (sorted(upstream.asked), report()["n"], report()["failed"]) == ([10, 20, 30], 30, {})
    if record:
        knowsvc("eval", "kept", "--out", "again")
        assert report("again")["overall"] == report()["overall"]


def test_a_meta_pass_that_can_never_fit_leaves_no_run_unfinished(knowsvc, jsonl, url, upstream):
    upstream.fault = "long meta"
    knowsvc("eval", jsonl(questions(30)), *url, "--out", "out")
    assert (report()["n"], report()["failed"]) == (30, {})


@pytest.mark.parametrize("fault", ["meta", "check"])
def test_calibrate_promotes_no_unfinished_fit_and_asks_only_the_failed_again(knowsvc, jsonl, url, upstream, fault):
    command = ("calibrate", jsonl(questions(120)), *url, "--promote")
    upstream.fault = fault
    said = knowsvc(*command, fails=True)
    assert "12 of 120 questions failed" in said and "Promoted" not in said
    assert "Promoted" in knowsvc(*command, "--force")
    knowsvc("releases", "rollback", *url)

    upstream.fault, upstream.asked = None, []
    assert "Promoted" in knowsvc(*command)
    assert sorted(upstream.asked) == list(range(10, 121, 10))


def test_a_killed_run_leaves_the_last_report_and_goes_on(knowsvc, jsonl, url, upstream):
    knowsvc("eval", jsonl(questions(5)), *url, "--out", "out")
    before, upstream.fault = files_of(), "stall"
    command = ["eval", str(jsonl(questions(12))), *url, "--out", "out", "--concurrency", "1"]
    with subprocess.Popen([sys.executable, "-m", "knowsvc", *command], stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: 10 in upstream.asked, seconds=180)
        finally:
            process.kill()
    assert files_of() == before

    upstream.fault, upstream.asked = None, []
    knowsvc(*command)
    assert (upstream.asked, report()["n"]) == ([10, 11, 12], 12)


@pytest.mark.parametrize("room", [0, 3_000, 20_000])
def test_a_full_disk_leaves_the_last_report_whole(knowsvc, jsonl, url, room):
    knowsvc("eval", jsonl(questions(3)), *url, "--out", "out")
    before, command = files_of(), ("eval", jsonl(questions(9)), *url, "--out", "out")
    with room_for(room):
        assert "File too large" in knowsvc(*command, fails=True)
    assert files_of() == before
    assert {path.name for path in Path("out").iterdir()} == {*REPORT, "saved"}
    knowsvc(*command)
    assert report()["n"] == 9


def test_a_full_disk_leaves_the_last_comparison_whole(knowsvc, jsonl, url):
    knowsvc("eval", jsonl(questions(3)), *url, "--out", "out")
    knowsvc(*(command := ("eval", "--compare", "out", "out", "--out", "both")))
    before = Path("both/comparison.json").read_text()
    with room_for(100):
        knowsvc(*command, fails=True)
    assert Path("both/comparison.json").read_text() == before


@pytest.mark.parametrize("room", [10, 300, 6_000])
def test_a_recording_goes_on_after_a_full_disk(knowsvc, jsonl, url, room):
    command = ("eval", jsonl(questions(9)), *url, "--record", "kept", "--out", "out")
    with room_for(room):
        assert "File too large" in knowsvc(*command, fails=True)
    knowsvc(*command)
    assert "Read 9 recorded answers" in knowsvc("eval", "kept")


@pytest.mark.parametrize("draft", [".recording.json.tmp", "recording.tmp"])
def test_what_a_kill_leaves_of_a_first_write_blocks_no_recording(knowsvc, jsonl, url, draft):
    Path("kept").mkdir()
    Path("kept", draft).write_text('{"form')
    knowsvc("eval", jsonl(questions(2)), *url, "--record", "kept")
    assert "Read 2 recorded answers" in knowsvc("eval", "kept")


def test_a_damaged_saved_row_is_asked_again(knowsvc, jsonl, url, upstream):
    knowsvc(*(command := ("eval", jsonl(questions(3)), *url, "--out", "out", "--concurrency", 1)))
    (journal,) = Path("out/saved").iterdir()
    journal.write_bytes(b"\0" * 20 + journal.read_bytes()[20:])
    knowsvc(*command)
    assert upstream.asked == [1, 2, 3, 1]


def test_every_file_that_holds_a_question_is_its_owners_alone(knowsvc, jsonl, url, upstream):
    data, upstream.fault = jsonl(questions(120)), "meta"
    knowsvc("calibrate", data, *url, fails=True)
    upstream.fault = None
    knowsvc("eval", data, *url, "--limit", 9)
    knowsvc("eval", data, *url, "--limit", 9, "--record", "kept", "--out", "out")
    data.unlink()
    with_text = [path for path in Path().rglob("*") if path.is_file() and b"Where is gate" in path.read_bytes()]
    assert {path.parts[0] for path in with_text} == {"home", "eval-data", "kept", "out"}
    assert {path.stat().st_mode & 0o777 for path in (*with_text, *Path("kept/states").iterdir())} == {0o600}
