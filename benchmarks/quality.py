"""How good the confidence is: with the shipped calibration, and with one fitted on other questions.

    python -m benchmarks.quality MODEL --fit FIT.jsonl --test TEST.jsonl [--max-risk 0.65]

Each question is asked once, as `knowsvc eval` asks it, and then judged by each calibration. A run resumes.
"""

import argparse
import asyncio
from collections.abc import Sequence
from pathlib import Path

from knowsvc.calibration.store import shipped_calibration
from knowsvc.common.identity import ModelIdentity
from knowsvc.entrypoints.connecting import connect
from knowsvc.evaluation.asking import Asker
from knowsvc.evaluation.calibrating import calibrate, rejudge
from knowsvc.evaluation.graders import BY_ALIAS
from knowsvc.evaluation.plan import Plan
from knowsvc.evaluation.questions import load_questions
from knowsvc.evaluation.report import compare, summarise, write_report
from knowsvc.evaluation.rows import Row
from knowsvc.evaluation.runner import ask_all
from knowsvc.stats.bootstrap import Estimate

RUNS = Path("runs/quality")
PLAN = Plan(release="base", states=True)


def shown(estimate: Estimate) -> str:
    if estimate.value is None:
        return "undefined"
    return f"{estimate.value:.3f}" + ("" if estimate.low is None else f" ({estimate.low:.3f} to {estimate.high:.3f})")


def show(title: str, rows: Sequence[Row]) -> None:
    report = summarise(rows, {})
    overall = report.overall
    print(f"\n{title}: {report.n} questions, accuracy {shown(overall.accuracy)}")
    for name, figures in overall.scorers.items():
        print(f"  {name:8} AUROC {shown(figures.auroc)}  ECE {shown(figures.ece)}  d' {shown(figures.d_prime)}")
    print(f"  AUROC above mean logprob's: {shown(overall.auroc_gain)}")
    for name, group in report.sets.items():
        print(f"  within {name}: " + ", ".join(f"{s} {shown(f.auroc)}" for s, f in group.scorers.items()))


async def main(arguments: argparse.Namespace) -> None:
    async with connect(None, arguments.model) as client:
        model = ModelIdentity.model_validate((await client.release("base"))["model"])

        async def ask(data: str) -> list[Row]:
            asker = Asker(client, PLAN, BY_ALIAS)
            return (await ask_all(asker, load_questions(data)[: arguments.limit], RUNS))[0]

        test = await ask(arguments.test)
        if shipped := shipped_calibration(model):
            if not arguments.no_starter:
                show("Shipped calibration, on starter", rejudge(await ask("starter"), shipped))
            show("Shipped calibration", rejudge(test, shipped))
        if not arguments.fit:
            return
        own = calibrate(await ask(arguments.fit), model, shipped).calibration

    probed, test = rejudge(test, own), [row.model_copy(update={"state": None}) for row in test]
    judged = rejudge(test, own)
    show("Own calibration, with the probe", probed)
    print(f"  AUROC above that without it: {shown(compare(judged, probed).difference.scorers['final'].auroc)}")
    show("Own calibration", judged)
    show("Own calibration, deciding early", rejudge(test, own, "early"))
    write_report(judged, {"model": model.name, "data": Path(arguments.test).name}, RUNS / Path(model.name).name)
    bound = own.heads["after"].bound
    if bound is None or (threshold := bound.threshold(arguments.max_risk)) is None:
        print(f"\nmax_risk {arguments.max_risk} is not certified")
        return
    known = [row for row in judged if row.reason is None and (row.confidence or 0) >= threshold]
    error = sum(not row.correct for row in known) / max(len(known), 1)
    print(f"\nmax_risk {arguments.max_risk}: {len(known) / len(judged):.1%} answered, {error:.1%} of them wrong")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("--fit")
    parser.add_argument("--test", required=True)
    parser.add_argument("--limit", type=int)
    parser.add_argument("--no-starter", action="store_true")
    parser.add_argument("--max-risk", type=float, default=0.65)
    asyncio.run(main(parser.parse_args()))
