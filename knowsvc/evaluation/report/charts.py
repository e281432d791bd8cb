"""The report's charts, as inline SVG. They hold no user text, and do not grow with the number of rows."""

import io
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import matplotlib.style
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from knowsvc.evaluation.report.groups import RowArrays
from knowsvc.evaluation.report.labels import SCORERS
from knowsvc.stats import metrics
from knowsvc.stats.tally import Floats

# Stand-ins, which become the page's CSS variables of these names, so that the charts follow its dark theme.
_COLOURS = {
    name: f"#00000{index}"
    for index, name in enumerate(("muted", "rule", "final", "meta", "logprob", "good", "bad"), start=1)
}
_STYLE = {
    "svg.fonttype": "none",
    "font.size": 9.5,
    "axes.grid": True,
    "axes.axisbelow": True,
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "legend.handlelength": 1.6,
    "legend.handletextpad": 0.5,
    "legend.columnspacing": 1.0,
    **dict.fromkeys(("xtick.major.size", "ytick.major.size"), 0),
    **dict.fromkeys(("xtick.major.pad", "ytick.major.pad"), 6),
    **dict.fromkeys(("axes.spines.top", "axes.spines.right"), False),
    **dict.fromkeys(("axes.edgecolor", "grid.color"), _COLOURS["rule"]),
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.color", "ytick.color"), _COLOURS["muted"]),
}
_GUIDE: dict[str, Any] = {"color": _COLOURS["muted"], "linewidth": 0.8, "linestyle": (0, (1, 3))}
_DASHES = {"final": "-", "meta": (0, (4, 1.5)), "logprob": (0, (1.5, 1))}
_MAX_POINTS = 300


def charts(arrays: RowArrays) -> dict[str, Markup]:
    drawings = {"reliability": _reliability, "roc": _roc, "risk": _risk_coverage, "histogram": _histogram}
    if arrays.faithful:
        drawings |= {"faithful": _faithful, "beliefs": _beliefs}
    return {name: _render(name, draw, arrays) for name, draw in drawings.items()}


def _reliability(axes: Axes, arrays: RowArrays) -> None:
    axes.plot([0, 1], [0, 1], **_GUIDE)
    for score, line in _lines(arrays):
        _, confidence, accuracy = zip(*metrics.reliability(arrays.correct, score), strict=True)
        axes.plot(confidence, accuracy, marker="o", markersize=2 * line["linewidth"], **line)
    axes.set(xlabel="Confidence", ylabel="Answers that are right")
    _percent_axes(axes, x=False)


def _roc(axes: Axes, arrays: RowArrays) -> None:
    axes.plot([0, 1], [0, 1], **_GUIDE)
    for score, line in _lines(arrays):
        if curve := metrics.roc(arrays.correct, score):
            axes.plot(*_thinned(*curve), **line)
    if not metrics.roc(arrays.correct, arrays.scorers["final"].score):
        axes.text(0.5, 0.7, "Needs both right and wrong answers", horizontalalignment="center")
    axes.set(xlabel="Wrong answers let through", ylabel="Right answers let through")
    _percent_axes(axes, x=True)


def _risk_coverage(axes: Axes, arrays: RowArrays) -> None:
    axes.axhline(1 - float(arrays.correct.mean()), **_GUIDE)
    for score, line in _lines(arrays):
        curve = metrics.risk_coverage(arrays.correct, score)
        # Over the first few answers the rate swings between 0 and 1, which would hide the rest.
        steady = curve.coverage >= 0.02
        coverage, risk = _thinned(curve.coverage[steady], curve.risk[steady])
        axes.plot(coverage, risk, marker="o" if len(risk) < 10 else "", markersize=4, **line)
    axes.set(xlabel="Questions answered, most confident first", ylabel="Errors among those answered")
    _percent_axes(axes, x=True)
    axes.set_ylim(0, min(1, max(0.05, 1.1 * axes.dataLim.y1)))


def _histogram(axes: Axes, arrays: RowArrays) -> None:
    score = arrays.scorers["final"].score
    sides = (("Right", "good", score[arrays.correct]), ("Wrong", "bad", score[~arrays.correct]))
    _outlines(axes, sides, np.arange(21) / 20, "Final confidence")


def _faithful(axes: Axes, arrays: RowArrays) -> None:
    assert arrays.faithful
    belief, stated = arrays.faithful.belief, arrays.faithful.stated
    axes.plot([0, 1], [0, 1], **_GUIDE)
    cells, counts = np.unique(np.round(40 * np.column_stack([belief, stated])) / 40, axis=0, return_counts=True)
    dots: dict[str, Any] = {"color": _COLOURS["final"], "alpha": 0.3, "linewidths": 0, "clip_on": False}
    axes.scatter(cells[:, 0], cells[:, 1], s=8 + 240 * counts / counts.max(), label="Answers", **dots)
    bins = [rows for tenth in range(11) if (rows := np.round(10 * belief) == tenth).any()]
    means = ([values[rows].mean() for rows in bins] for values in (belief, stated))
    axes.plot(*means, color=_COLOURS["final"], linewidth=2.2, label="Mean", clip_on=False)
    axes.set(xlabel="Internal: samples that agree", ylabel="Stated confidence")
    _percent_axes(axes, x=True)


def _beliefs(axes: Axes, arrays: RowArrays) -> None:
    assert arrays.faithful
    sides = (("Internal", "final", arrays.faithful.belief), ("Stated", "meta", arrays.faithful.stated))
    # Eight samples give nine levels of belief, and each has a bin of its own.
    _outlines(axes, sides, np.arange(-1, 18, 2) / 16, "Confidence")


def _outlines(axes: Axes, sides: Sequence[tuple[str, str, Floats]], edges: Floats, measure: str) -> None:
    for (label, colour, values), dashes in zip(sides, ("-", _DASHES["meta"]), strict=True):
        heights, _ = np.histogram(values, bins=edges)
        axes.stairs(heights, edges, fill=True, alpha=0.18, color=_COLOURS[colour])
        axes.stairs(heights, edges, color=_COLOURS[colour], linewidth=1.5, linestyle=dashes, label=label)
    axes.set(xlabel=measure, ylabel="Answers", xlim=(edges[0], edges[-1]))
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))


def _lines(arrays: RowArrays) -> Iterator[tuple[Floats, dict[str, Any]]]:
    """Each scorer's scores and line style. The final confidence is the boldest, and on top."""
    for name, scored in arrays.scorers.items():
        weight = {"linewidth": 2.2, "zorder": 4} if name == "final" else {"linewidth": 1.3, "zorder": 3}
        look = {"label": SCORERS[name], "color": _COLOURS[name], "linestyle": _DASHES[name], "clip_on": False}
        yield scored.score, look | weight


def _thinned(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Keep the points on both sides of even steps along the curve, so that a jump at a tie stays in place."""
    travelled = np.append(0, np.hypot(np.diff(x), np.diff(y)).cumsum())
    after = np.searchsorted(travelled, np.linspace(0, travelled[-1], _MAX_POINTS // 2))
    kept = np.union1d(after, np.maximum(after - 1, 0))
    return x[kept], y[kept]


def _percent_axes(axes: Axes, *, x: bool) -> None:
    axes.set(xlim=(0, 1), ylim=(0, 1))
    for axis in (axes.xaxis, axes.yaxis) if x else (axes.yaxis,):
        axis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))


def _render(name: str, draw: Callable[[Axes, RowArrays], None], arrays: RowArrays) -> Markup:
    text = io.StringIO()
    # The salt makes the ids repeatable, and different in each chart of the page.
    with matplotlib.style.context(["default", _STYLE | {"svg.hashsalt": name}]):
        figure = Figure(figsize=(4.4, 3.7))
        axes = figure.add_axes((0.16, 0.13, 0.79, 0.77))
        draw(axes, arrays)
        figure.legend(*axes.get_legend_handles_labels(), loc="upper center", ncols=3, borderaxespad=0)
        no_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(text, format="svg", transparent=True, metadata=no_metadata)
    return _inline(text.getvalue())


def _inline(document: str) -> Markup:
    svg = document[document.index("<svg") :]
    # The page supplies the namespaces and the font, and group ids would repeat from chart to chart.
    svg = re.sub(r' xmlns(:\w+)?="[^"]*"|(?<=<g) id="[^"]*"|font-family: [^;"]*;? ?', "", svg)
    for name, colour in _COLOURS.items():
        svg = svg.replace(colour, f"var(--{name})")
    return Markup(svg)
