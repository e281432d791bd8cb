"""AUROC against time, with a panel for each task."""

from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure

OURS = "knowsvc"
_STYLES = {OURS: ("#2563eb", "D"), "uqlm": ("#d97706", "o"), "LM-Polygraph": ("#059669", "s")}


class Point(NamedTuple):
    library: str
    scorer: str
    auroc: float
    time: float


def plot(panels: dict[str, list[Point]], path: Path) -> None:
    figure = Figure(figsize=(5 * len(panels), 4.2), layout="constrained")
    (row,) = figure.subplots(1, len(panels), squeeze=False, sharey=True)
    for axes, (task, points) in zip(row, panels.items(), strict=True):
        for library, (colour, marker) in _STYLES.items():
            own = [point for point in points if point.library == library]
            axes.scatter([each.time for each in own], [each.auroc for each in own], 30, colour, marker, label=library)
            best = max(own, key=lambda point: point.auroc)
            axes.annotate(best.scorer, (best.time, best.auroc), (6, -3), textcoords="offset points", color=colour)
        axes.set(title=task, xscale="log", xlim=(0.9, None), xlabel="Time, over the bare answer's", ylabel="AUROC")
        axes.set_xticks([1, 2, 3, 5, 10], ["1×", "2×", "3×", "5×", "10×"])
        axes.xaxis.set_minor_formatter("")
        axes.label_outer()
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=len(_STYLES), frameon=False)
    figure.savefig(path, dpi=110)
