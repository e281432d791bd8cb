"""What 0, 30, 100 and 300 of your own labels give, on a model that starts from the suite or from the prior.

    python -m benchmarks.few_labels --prior-from FOLDER... --suite RECORDING... --sets NAME=RECORDING...

The labels are drawn from one part of each recording, and go through `calibrate`, which fits on 60% of them. The figures
are those of the other part. It writes docs/labels.png. No model is loaded.
"""

import argparse
import asyncio
import random
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.without_labels import as_calibration, prior_without, rows_of
from knowsvc.calibration.heads import Calibration
from knowsvc.calibration.start import Start
from knowsvc.evaluation.asking.recording import Recording
from knowsvc.evaluation.calibrating.candidate import calibrate
from knowsvc.evaluation.calibrating.rejudging import rejudge
from knowsvc.evaluation.rows import Row
from knowsvc.evaluation.suite import fit_suite
from knowsvc.stats.metrics import auroc, reliability

LABELS = (0, 30, 100, 300)
FIGURES = ("AUROC", "ECE", "Brier")
MOST_TESTED = 600
PLOT = Path(__file__).parents[1] / "docs" / "labels.png"


def figures(rows: Sequence[Row], calibration: Calibration) -> tuple[float, float, float]:
    correct = np.array([row.correct for row in rows], float)
    confidence = np.array([row.confidence or 0 for row in rejudge(rows, calibration)])
    gaps = np.array([(each.rows, abs(each.accuracy - each.confidence)) for each in reliability(correct, confidence)])
    return auroc(correct, confidence), np.average(gaps[:, 1], weights=gaps[:, 0]), np.mean((correct - confidence) ** 2)


def curve(rows: Sequence[Row], general: Calibration, start: Start, draws: int) -> np.ndarray:
    """The figures by number of labels and by draw. Questions on one passage stay on one side."""
    size = min(MOST_TESTED, len(rows) - max(LABELS) - 50)
    tested, pool = rows[:size], rows[size:]

    def after(count: int, draw: int) -> tuple[float, float, float]:
        labels = random.Random(f"{count} {draw}").sample(pool, count)
        return figures(tested, calibrate(labels, general.model, general, start=start).calibration)

    drawn = ([after(count, draw) for draw in range(draws)] for count in LABELS[1:])
    return np.array([[figures(tested, general)] * draws, *drawn])


def plot(curves: dict[str, np.ndarray]) -> None:
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    for at, (axes, better) in enumerate(zip(figure.subplots(1, 2), ("higher", "lower"), strict=True)):
        for name, values in curves.items():
            (line,) = axes.plot(values[..., at].mean(1), marker="o", label=name)
            bounds = values[..., at].min(1), values[..., at].max(1)
            axes.fill_between(range(len(LABELS)), *bounds, color=line.get_color(), alpha=0.15, linewidth=0)
        axes.set_xticks(range(len(LABELS)), map(str, LABELS))
        axes.set(xlabel="Own labels", title=f"{FIGURES[at]} ({better} is better)", ylim=(0 if at else None, None))
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    figure.savefig(PLOT, dpi=130)


async def main(arguments: argparse.Namespace) -> None:
    curves, starts = {}, {}
    for name, folder in (each.rsplit("=", 1) for each in arguments.sets):
        model = (recording := Recording(Path(folder))).origin.model
        if model.key not in starts:
            prior = await prior_without(model, arguments.prior_from)
            general, start = as_calibration(prior, model), Start(prior=list(prior.values()))
            if own := [each for each in arguments.suite if Recording(each).facts["model_key"] == model.key]:
                start = Start.of(general := fit_suite(await rows_of(own), model, start)[0])
            starts[model.key] = general, start
        asked = {key: question for key, question in recording.questions.items() if question.response is None}
        rows = [row for row in await rows_of([Path(folder)]) if row.is_measured and row.key in asked]
        rows.sort(key=lambda row: random.Random(asked[row.key].context or row.question).random())
        curves[name] = values = curve(rows, *starts[model.key], arguments.draws)
        for count, drawn in zip(LABELS, values, strict=True):
            means = ", ".join(f"{figure} {mean:.3f}" for figure, mean in zip(FIGURES, drawn.mean(0), strict=True))
            helped = (drawn[:, -1] < values[0, 0, -1]).sum()
            print(f"{name}, {count} labels: {means}; a lower Brier score in {helped} of {len(drawn)}", flush=True)
    plot(curves)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--prior-from", nargs="+", type=Path, required=True)
    parser.add_argument("--suite", nargs="*", type=Path, default=[])
    parser.add_argument("--sets", nargs="+", required=True)
    parser.add_argument("--draws", type=int, default=8)
    asyncio.run(main(parser.parse_args()))
