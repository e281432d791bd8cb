"""A grade for each of a reply's claims, from whatever its question knows of the reply."""

from collections.abc import Mapping, Sequence

from knowsvc.evaluation.questions import Question
from knowsvc.evaluation.rows import ClaimRow
from knowsvc.tasks import Task


def graded(
    claims: Sequence[ClaimRow], question: Question, task: Task, correct: bool | None, by_path: Mapping[str, bool | None]
) -> list[ClaimRow]:
    """`correct` is the reply's grade, and `by_path` has those of its fields. A claim may be left ungraded."""
    if correct is None:
        return list(claims)
    grades = _grades(claims, question, task, correct, by_path)
    return [claim.model_copy(update={"correct": grade}) for claim, grade in zip(claims, grades, strict=True)]


def _grades(
    claims: Sequence[ClaimRow], question: Question, task: Task, correct: bool, by_path: Mapping[str, bool | None]
) -> Sequence[bool | None]:
    if any(grade is not None for grade in by_path.values()):
        return [by_path.get(claim.path or "") for claim in claims]
    if question.wrong_spans:
        return [not _is_marked(claim, question) for claim in claims]
    if question.correct is None and not question.needs_judge and not task.has_leaves:
        return [correct if claim.is_answer else task.grade_of_the_rest(correct) for claim in claims]
    if correct:
        return [True] * len(claims)
    # Someone has called the whole reply wrong, and the likeliest cause is its weakest claim.
    weakest = min(claims, key=lambda claim: claim.confidence or 0, default=None)
    return [False if claim is weakest else None for claim in claims]


def _is_marked(claim: ClaimRow, question: Question) -> bool:
    start, end = claim.span or (0, 0)
    return any(start < wrong_end and wrong_start < end for wrong_start, wrong_end in question.wrong_spans)
