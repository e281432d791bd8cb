"""The confidence beside uqlm's and LM-Polygraph's scorers: how well each ranks the same replies, and at what cost.

    scripts/install_peers.sh
    python -m benchmarks.peers --task FIT TEST [--task FIT TEST] [--nli-model MODEL]

FIT and TEST are recordings, from `knowsvc eval --record`. knowsvc is fitted from nothing on FIT's first rows. Each peer
gets those rows for a logistic fit over its scorers that need no further pass, which is shown as `fitted`. A single
scorer's AUROC needs no fit. The cost is timed apart, on 16 replies. The long run resumes.
"""

import argparse
import asyncio
import subprocess
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.machine import hardware
from benchmarks.peers import stages
from benchmarks.peers.plot import OURS, Point, plot
from benchmarks.peers.stages import CHUNK, SCORERS, Line
from benchmarks.quality import shown
from benchmarks.timing import alternate
from knowsvc.calibration.store import shipped_calibration
from knowsvc.common.client import remote
from knowsvc.evaluation.asking.recording import Recording
from knowsvc.evaluation.asking.replay import Replay
from knowsvc.evaluation.asking.runner import together
from knowsvc.evaluation.calibrating import fitting
from knowsvc.evaluation.calibrating.rejudging import rejudge
from knowsvc.evaluation.grading.graders import BY_KIND
from knowsvc.evaluation.questions.plan import Plan
from knowsvc.evaluation.report import compare
from knowsvc.evaluation.rows import Row
from tests.support.servers import ROOT, environment, serving

OUT = Path("runs/peers")
# Each side's stages, in order. The first is all that its `fitted` scorer needs.
_SIDES = {
    "uqlm_side": ["answer", "p_true", "samples", "match", "cosine", "nli"],
    "polygraph_side": ["one_pass", "ccp", "lexical"],
}
_FITTED = {"uqlm": "answer", "LM-Polygraph": "one_pass"}


def replies(recording: Recording, limit: int) -> tuple[list[Row], list[Line]]:
    """Without those that claim nothing, or have no grade."""
    rows = [row for row in asyncio.run(Replay("base", None).rows(recording, BY_KIND, limit)) if row.is_measured]

    def line(row: Row) -> Line:
        request, draft = Plan().request(recording.questions[row.key]), recording[row.key].evidence.draft
        return request | {
            "key": row.key,
            "answer": draft.content,
            "cut_off": draft.cut_off,
            "scores": {},
            "seconds": {},
        }

    return rows, list(map(line, rows))


def scored(arguments: argparse.Namespace, lines: list[Line], path: Path, *, to_fit: bool = False) -> list[Line]:
    stored = {line["key"]: line for line in stages.read(path)} if path.exists() else {}
    stages.save(path, lines := [stored.get(line["key"], line) for line in lines])
    options = [f"--{name.replace('_', '-')}={getattr(arguments, name)}" for name in ("url", "model", "nli_model")]
    for side, own in _SIDES.items():
        if any(stage not in line["seconds"] for line in lines for stage in own[: 1 if to_fit else None]):
            command = [ROOT / ".venv-peers/bin/python", "-m", f"benchmarks.peers.{side}", path.resolve(), *options]
            env = environment(OUT) | {"HF_HUB_DISABLE_TELEMETRY": "1", "LANGSMITH_TRACING": "false"}
            subprocess.run([*command, "--stages", *own[: 1 if to_fit else None]], env=env, cwd=ROOT, check=True)
    return stages.read(path)


def confidences(library: str, fit: Sequence[Row], fitted: list[Line], tested: list[Line]) -> dict[str, np.ndarray]:
    """For each scorer, numbers from 0 to 1 in its order. A score that it could not give counts as the lowest."""

    def table(lines: list[Line], scorers: Sequence[str]) -> np.ndarray:
        return np.array([[line["scores"][scorer] for scorer in scorers] for line in lines], float)

    columns = np.nan_to_num(table(tested, list(SCORERS[library])), nan=-np.inf).T
    found = {
        name: np.searchsorted(np.sort(own), own) / len(own) for name, own in zip(SCORERS[library], columns, strict=True)
    }
    cheap, model = (
        stages.scorers_of(_FITTED[library]),
        make_pipeline(SimpleImputer(), StandardScaler(), LogisticRegression()),
    )
    model.fit(table(fitted, cheap), [row.correct for row in fit])
    return found | {"fitted": model.predict_proba(table(tested, cheap))[:, 1]}


def seconds(arguments: argparse.Namespace, lines: list[Line]) -> dict[str, float]:
    """Of each stage, for one reply. Ours is timed with the server's own calibration, which does the same work."""

    async def ask(mode: str) -> float:
        async with remote(arguments.url, None) as client:
            requests = ({"messages": line["messages"], "max_tokens": line["max_tokens"]} for line in lines)
            start, options = time.perf_counter(), {"temperature": 0, "abstention": {"mode": mode}}
            await together(client.complete(request | options) for request in requests)
            return (time.perf_counter() - start) / len(lines)

    times = alternate({"bare": lambda: asyncio.run(ask("off")), OURS: lambda: asyncio.run(ask("flag"))}, 3)
    with tempfile.TemporaryDirectory() as scratch:
        theirs = scored(arguments, lines, Path(scratch, "timed.jsonl"))[0]["seconds"]
    return theirs | {name: float(np.median(own)) for name, own in times.items()}


def measure(arguments: argparse.Namespace, fitting_on: Recording, testing_on: Recording) -> list[Point]:
    (fit, fit_lines), (test, lines) = replies(fitting_on, arguments.fit_limit), replies(testing_on, arguments.limit)
    fitted = scored(arguments, fit_lines, OUT / f"{fitting_on.folder.name}.jsonl", to_fit=True)
    tested = scored(arguments, lines, OUT / f"{testing_on.folder.name}.jsonl")
    took = {} if arguments.untimed else seconds(arguments, lines[:CHUNK])
    same = sum(line["is_same"] for line in tested)
    print(f"\n{testing_on.folder.name}: {len(fit)} rows to fit on. uqlm got {same} of the {len(test)} replies again.")

    def ours(rows: Sequence[Row]) -> list[Row]:
        return rejudge(test, fitting.fit(rows, fitting_on.origin.model, "own")[0])

    stateless = [row.model_copy(update={"states": None}) for row in fit]
    judged = {(OURS, OURS): (ours(fit), [OURS]), (OURS, "without states"): (ours(stateless), [OURS])}
    if shipped := shipped_calibration(fitting_on.origin.model):
        judged[OURS, "as shipped"] = rejudge(test, shipped), [OURS]
    for library, own in SCORERS.items():
        for scorer, values in confidences(library, fit, fitted, tested).items():
            rows = [row.model_copy(update={"confidence": value}) for row, value in zip(test, values, strict=True)]
            judged[library, scorer] = rows, own.get(scorer) or next(iter(own.values()))
    points = []
    for (library, scorer), (rows, own_stages) in judged.items():
        comparison = compare(rows, judged[OURS, OURS][0])
        cost = sum(took[stage] for stage in own_stages) / took["bare"] if took else np.nan
        points.append(point := Point(library, scorer, comparison.a.scorers["final"].auroc.value, cost))
        lead = shown(comparison.difference.scorers["final"].auroc)
        print(f"  {library:13}{scorer:27} AUROC {point.auroc:.3f}, our lead {lead}, time {cost:.2f}x", flush=True)
    return points


def main(arguments: argparse.Namespace) -> None:
    OUT.mkdir(parents=True, exist_ok=True)
    tasks = [(Recording(fit), Recording(test)) for fit, test in arguments.task]
    arguments.model = tasks[0][0].origin.model.name
    print(f"{arguments.model} on {hardware()}")
    with ExitStack() as stack:
        if not arguments.url:
            arguments.url = stack.enter_context(serving("local", arguments.model, OUT, context=2048, env={})).url
        panels = {test.folder.name: measure(arguments, fit, test) for fit, test in tasks}
    if not arguments.untimed:
        plot(panels, OUT / "peers.png")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--task", nargs=2, type=Path, action="append", required=True, metavar=("FIT", "TEST"))
    parser.add_argument("--fit-limit", type=int, default=400)
    parser.add_argument("--limit", type=int, default=400)
    parser.add_argument("--nli-model", default="microsoft/deberta-large-mnli", help="by default both peers' own")
    parser.add_argument("--url", help="a running server of the recordings' model")
    parser.add_argument("--untimed", action="store_true", help="for a machine that is busy")
    main(parser.parse_args())
