"""The pictures that trainers leave in their folders."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from knowsvc.training import Json

_BLUE, _ORANGE = "#2563eb", "#d97706"
_CURVE = {"d_prime": "d′ of the meta pass", "auroc": "AUROC of the meta pass", "accuracy": "Accuracy"}


def training(metrics: Path, panels: dict[str, str], target: Path) -> None:
    """`panels` has the titles of four of the metrics. A step may lack any."""
    every = [json.loads(line) for line in metrics.read_text().splitlines()]
    figure = Figure(figsize=(9, 5.5), layout="constrained")
    figure.suptitle("On each step's training batch")
    for axes, (name, title) in zip(figure.subplots(2, 2, sharex=True).flat, panels.items(), strict=True):
        lines = [line for line in every if name in line]
        steps, window = [line["step"] for line in lines], max(1, len(lines) // 20)
        values = np.array([line[name] for line in lines], dtype=float)
        axes.plot(steps, values, ".", color=_BLUE, alpha=0.3)
        if lines:
            axes.plot(*(np.convolve(line, np.ones(window) / window, "valid") for line in (steps, values)), color=_BLUE)
        if name == "yes_ratio":
            axes.plot(steps, [line["accuracy"] for line in lines], color=_ORANGE, linewidth=0.8, label="Accuracy")
            axes.set_ylim(0, 1)
            axes.legend(frameon=False)
        axes.set_title(title, loc="left")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.spines[["top", "right"]].set_visible(False)
    figure.supxlabel("Step")
    figure.savefig(target, dpi=110)


def patch_curve(points: Sequence[Json], target: Path) -> None:
    figure = Figure(figsize=(11, 3.6), layout="constrained")
    for axes, (name, title) in zip(figure.subplots(1, 3), _CURVE.items(), strict=True):
        for end, label, colour in (("top", "Largest changes", _BLUE), ("bottom", "Smallest changes", _ORANGE)):
            kept = [point for point in points if point["end"] in (end, None)]
            values = np.array([point[name] for point in kept], dtype=float)
            axes.plot([point["share"] for point in kept], values, "o-", color=colour, label=label)
        axes.set_title(title, loc="left")
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[1].legend(frameon=False)
    figure.axes[2].set_ylim(0, 1)
    figure.supxlabel("Share of the weight changes kept")
    figure.savefig(target, dpi=110)
