"""The confidence beside uqlm's scorers: how well each ranks the same answers, and at what cost.

    python -m benchmarks.peers --fit FIT.jsonl --test TEST.jsonl [--model MODEL] [--nli-model MODEL]

Every scorer is calibrated on the same first rows of FIT, by a ridge logistic fit. The cost is timed apart from
the long run, on one server and in alternating order, against the bare answer. The long run resumes.
"""

import argparse
import asyncio
import functools
import json
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks import uqlm_side
from benchmarks.machine import hardware
from benchmarks.quality import PLAN, RUNS, shown
from benchmarks.timing import alternate, spread
from knowsvc.chat.draft import answer_of
from knowsvc.common.client import remote
from knowsvc.common.identity import ModelIdentity
from knowsvc.evaluation import fitting
from knowsvc.evaluation.asking import Asker
from knowsvc.evaluation.calibrating import rejudge
from knowsvc.evaluation.graders import BY_ALIAS
from knowsvc.evaluation.questions import load_questions
from knowsvc.evaluation.report import compare
from knowsvc.evaluation.rows import Row
from knowsvc.evaluation.runner import ask_all, together
from knowsvc.protocol import Json
from knowsvc.releases.format import SeenQuestions
from knowsvc.releases.registry import Registry
from tests.support.chat import request
from tests.support.servers import ROOT, SMALL_MODEL, Server, environment, serving

OUT = Path("runs/peers")
OURS, PROBED = "knowsvc", "knowsvc with the probe"


def uqlm(server: Server, arguments: argparse.Namespace, data: str, limit: int, out: Path) -> list[Json]:
    options = {"url": f"{server.url}/v1", "model": server.model, "questions": data, "limit": limit, "out": out}
    command = [ROOT / ".venv-uqlm/bin/python", uqlm_side.__file__, *(f"--{k}={v}" for k, v in options.items())]
    command += ["--nli-model", arguments.nli_model, "--families", *arguments.families]
    subprocess.run(command, env=environment(server.home), check=True, stdout=subprocess.DEVNULL)
    return uqlm_side.read(out)[:limit]


async def ours(server: Server, data: str, limit: int) -> tuple[list[Row], ModelIdentity]:
    async with remote(server.url, None) as client:
        rows, _ = await ask_all(Asker(client, PLAN, BY_ALIAS), load_questions(data)[:limit], RUNS)
        return rows, ModelIdentity.model_validate((await client.release("base"))["model"])


def calibrated(scorer: str, fit: list[tuple[Row, Json]], test: list[tuple[Row, Json]]) -> list[Row]:
    """A score that uqlm could not give counts as the lowest."""

    def scores(rows: list[tuple[Row, Json]]) -> list[list[float]]:
        return [[theirs["scores"][scorer] or 0.0] for _, theirs in rows]

    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(scores(fit), [r.correct for r, _ in fit])
    confidences = model.predict_proba(scores(test))[:, 1].tolist()
    return [row.model_copy(update={"confidence": value}) for (row, _), value in zip(test, confidences, strict=True)]


def costs(server: Server, arguments: argparse.Namespace, releases: dict[str, str]) -> dict[str, list[float]]:
    """Each scorer's time over the bare answer's, round by round, on one chunk of questions."""
    questions = load_questions(arguments.test)[: uqlm_side.CHUNK]

    async def ask(options: Json) -> float:
        async with remote(server.url, None) as client:
            start, fields = time.perf_counter(), {"max_tokens": PLAN.token_limit(), "abstention": options}
            await together(client.complete(request(each.question, **fields)) for each in questions)
            return (time.perf_counter() - start) / len(questions)

    def theirs() -> Json:
        with tempfile.TemporaryDirectory() as scratch:
            return uqlm(server, arguments, arguments.test, len(questions), Path(scratch, "rows"))[0]["seconds"]

    options = {"bare": {"mode": "off"}} | {name: {"release": release} for name, release in releases.items()}
    sides = {name: functools.partial(lambda each: asyncio.run(ask(each)), each) for name, each in options.items()}
    times = alternate(sides | {"uqlm": theirs}, arguments.rounds)
    stages, bare = times.pop("uqlm"), np.array(times.pop("bare"))
    for scorer, own in uqlm_side.STAGES.items():
        if set(own) <= stages[0].keys():
            times[scorer] = [sum(each[stage] for stage in own) for each in stages]
    return {name: (own / bare).tolist() for name, own in times.items()}


def plot(points: list[Json], path: Path) -> None:
    figure = Figure(figsize=(8, 4.4), layout="constrained")
    axes = figure.subplots()
    for point in sorted(points, key=lambda point: -point["auroc"]):
        own = point["name"] in (OURS, PROBED)
        style = {"color": "#2563eb", "marker": "D" if point["name"] == PROBED else "s"} if own else {"marker": "o"}
        bars = [[point["auroc"] - point["low"]], [point["high"] - point["auroc"]]]
        label = point["name"] if own else f"uqlm: {point['name']}"
        axes.errorbar(point["x"], point["auroc"], bars, capsize=3, linestyle="", label=label, **style)
    axes.axhline(next(point["auroc"] for point in points if point["name"] == OURS), color="#2563eb", linewidth=0.6)
    axes.set(xscale="log", xlim=(1, None), xlabel="Time, over the bare answer's", ylabel="AUROC")
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.xaxis.set_minor_formatter("{x:g}×")
    axes.set_title("Bars: the paired 95% interval of the difference from knowsvc", loc="left", fontsize=10)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right upper", frameon=False, fontsize=9)
    figure.savefig(path, dpi=110)


def main(arguments: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as home, serving("local", arguments.model, Path(home), env={}) as server:
        parts = {}
        for part, data, limit in (
            ("fit", arguments.fit, arguments.fit_limit),
            ("test", arguments.test, arguments.limit),
        ):
            rows, model = asyncio.run(ours(server, data, limit))
            parts[part] = list(zip(rows, uqlm(server, arguments, data, limit, OUT / f"uqlm-{part}.jsonl"), strict=True))
        fit, test = ([row for row, _ in parts[part]] for part in ("fit", "test"))
        stateless = [row.model_copy(update={"states": None}) for row in fit]
        calibrations = {name: fitting.fit(rows, model, "own")[0] for name, rows in ((OURS, stateless), (PROBED, fit))}
        origin = {"evaluation": {}, "questions": SeenQuestions(), "parent": "base", "made_by": "benchmark"}
        releases = {
            name: Registry(server.home).create(each, **origin).manifest.id for name, each in calibrations.items()
        }
        timed = costs(server, arguments, releases) if arguments.rounds else {}

    same = sum(row.answer == answer_of(theirs["answer"]) for row, theirs in parts["test"])
    print(f"{arguments.model} on {hardware()}: {len(fit)} rows calibrate; {same} of {len(test)} answers are equal")
    judged = {name: rejudge(test, each) for name, each in calibrations.items()}
    scorers = [scorer for family in arguments.families for scorer in uqlm_side.FAMILIES[family]]
    judged |= {scorer: calibrated(scorer, parts["fit"], parts["test"]) for scorer in scorers}
    points = []
    for name, rows in judged.items():
        comparison = compare(judged[OURS], rows)
        own, change = comparison.b.scorers["final"], comparison.difference.scorers["final"].auroc
        cost = spread(timed[name]) if timed else "not timed"
        print(f"{name:24} AUROC {own.auroc.value:.3f}, less ours {shown(change)}; ECE {own.ece.value:.3f}; {cost}")
        ends = {end: own.auroc.value + getattr(change, end) - change.value for end in ("low", "high")}
        points.append({"name": name, "auroc": own.auroc.value, "cost": float(np.median(timed.get(name, 1))), **ends})
    # Scorers that share a cost are set a little apart, so that their bars can be read.
    for number, point in enumerate(points):
        point["x"] = point["cost"] * 1.012 ** sum(other["cost"] == point["cost"] for other in points[:number])
    (OUT / "points.json").write_text(json.dumps(points, indent=1))
    plot(points, OUT / "peers.png")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default=SMALL_MODEL)
    parser.add_argument("--fit", required=True)
    parser.add_argument("--test", required=True)
    parser.add_argument("--fit-limit", type=int, default=400)
    parser.add_argument("--limit", type=int, default=600)
    parser.add_argument("--families", nargs="+", choices=uqlm_side.FAMILIES, default=list(uqlm_side.FAMILIES))
    parser.add_argument("--nli-model", default="microsoft/deberta-large-mnli", help="by default uqlm's own")
    parser.add_argument("--rounds", type=int, default=3, help="of the timing; 0 leaves it out")
    main(parser.parse_args())
