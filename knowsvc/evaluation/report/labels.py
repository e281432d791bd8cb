"""What each figure is called and how its numbers are written, on the page and in the terminal alike."""

import unicodedata
from typing import NamedTuple

from knowsvc.evaluation.report.schema import Scorer
from knowsvc.stats.bootstrap import Estimate
from knowsvc.stats.writing import UNDEFINED as UNDEFINED
from knowsvc.stats.writing import count as count
from knowsvc.stats.writing import percent as percent


class Caption(NamedTuple):
    name: str
    meaning: str
    # 1 where higher is better, -1 where lower is, and 0 where neither is.
    better: int


SCORERS: dict[Scorer, str] = {"final": "Final confidence", "meta": "Meta pass", "logprob": "Mean logprob"}

FIGURES = {
    "auroc": Caption("AUROC", "How often a right answer outscores a wrong one. 0.5 is chance, 1 is perfect.", 1),
    "ece": Caption("ECE", "The mean gap between confidence and accuracy. Even a constant can score well.", -1),
    "brier": Caption("Brier", "The mean squared error of the confidence. Lower is better.", -1),
    "aurc": Caption("AURC", "The area under the risk-coverage curve. Lower is better.", -1),
    "d_prime": Caption("d′", "How far Yes sets right answers apart from wrong ones. 0 is not at all.", 1),
    "alignment": Caption("Raw alignment", "The share with Yes on a right answer, or No on a wrong one.", 1),
    "yes_ratio": Caption("Yes ratio", "The share with Yes.", 0),
    "yes_failure": Caption("Yes failure", "Of the answers with Yes, the share that is wrong.", -1),
    "no_failure": Caption("No failure", "Of the answers with No, the share that is right.", -1),
}

IDK_FIGURES = {
    "accuracy": Caption("IDK accuracy", "The share that this prompt answers rightly.", 1),
    "declined": Caption("Declined", "The share where it says that it doesn't know.", 0),
    "alignment": Caption("IDK alignment", "The share where it answers exactly when the direct answer is right.", 1),
    "all_alignment": Caption("All-alignment", "The share where the meta pass agrees with both.", 1),
}

FAITHFUL_FIGURES = {
    "cmfg": Caption("cMFG*", "Faithfulness, with each level of belief counting alike however rare it is.", 1),
    "constant_cmfg": Caption("A constant's cMFG*", "What the best single confidence, stated every time, would get.", 0),
    "faithfulness": Caption(
        "Faithfulness", "1 less the mean gap between a sentence's confidence and the belief in it.", 1
    ),
    "scored": Caption("With a confidence", "The share of answers that these figures rest on.", 1),
}


def number(value: float | None, *, signed: bool = False) -> str:
    return UNDEFINED if value is None else f"{value:{'+' if signed else ''}z.3f}"


def interval(estimate: Estimate, *, signed: bool = False) -> str:
    if estimate.low is None:
        return ""
    return f"{number(estimate.low, signed=signed)} to {number(estimate.high, signed=signed)}"


def excerpt(value: object, characters: int = 400) -> str:
    """Both ends of a long text, since a question often comes after its context. Control codes become spaces."""
    text, half = str(value), characters // 2
    text = text if len(text) <= characters else f"{text[:half]} […] {text[-half:]}"
    return "".join(" " if unicodedata.category(character) in ("Cc", "Cs") else character for character in text)
