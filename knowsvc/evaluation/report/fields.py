"""The figures of structured answers, leaf by leaf."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from knowsvc.evaluation.report.exact import exact_share
from knowsvc.evaluation.report.schema import FieldFigures, FieldsReport
from knowsvc.evaluation.rows import FieldRow, Row, split_key
from knowsvc.stats.bootstrap import estimate
from knowsvc.stats.tally import Floats, Ranking

MOST_PATHS = 40
_INDEX = re.compile(r"/\d+(?=/|$)")

# A leaf, and the key of the question that it answers.
Keyed = tuple[str, FieldRow]


def by_field(rows: Sequence[Row]) -> FieldsReport | None:
    """The figures of each field, or None where no leaf is graded. The items of a list count as one field."""
    graded = [(split_key(row.key)[0], leaf) for row in rows for leaf in row.fields if leaf.correct is not None]
    if not graded:
        return None
    paths: dict[str, list[Keyed]] = defaultdict(list)
    for key, leaf in graded:
        paths[_INDEX.sub("/*", leaf.path)].append((key, leaf))
    commonest = sorted(paths, key=lambda path: (-len(paths[path]), path))[:MOST_PATHS]
    figures = {path: _figures(paths[path]) for path in commonest}
    return FieldsReport(overall=_figures(graded), paths=figures, path_count=len(paths))


def _figures(leaves: Sequence[Keyed]) -> FieldFigures:
    """The leaves of one question are often wrong together, so the intervals come from resamples of questions."""
    questions, firsts, question_of = np.unique([key for key, _ in leaves], return_index=True, return_inverse=True)
    correct = np.array([leaf.correct for _, leaf in leaves], dtype=bool)
    confidence = np.array([leaf.confidence or 0.0 for _, leaf in leaves])
    ranking = Ranking(correct, confidence)

    def figures(of_questions: Floats) -> dict[str, Floats]:
        counts = of_questions[:, question_of]
        tally, total = ranking.tally(counts), counts.sum(axis=1)
        shares = {"accuracy": counts @ correct / total, "confidence": counts @ confidence / total}
        return shares | {"auroc": tally.auroc(), "ece": tally.ece()}

    estimates = estimate(figures, len(questions))
    # With one leaf a question, or with one grade for all, the leaves' share is that of whole questions.
    if len(leaves) == len(questions) or correct.all() or not correct.any():
        estimates["accuracy"] = exact_share(correct[firsts])
    return FieldFigures(n=len(leaves), **estimates)
