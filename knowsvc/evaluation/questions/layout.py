"""Which of a file's columns holds what."""

from collections.abc import Iterable
from functools import lru_cache

from knowsvc.evaluation.questions.question import Columns
from knowsvc.text.words import normalise

# Each field of a row, and the names that it goes by unless a flag gives another.
_NAMES = {
    "question": ("question", "questions"),
    "messages": ("messages",),
    "answer": ("answer", "answers", "answer s"),
    "answerable": ("answerable",),
    "context": ("context",),
    "set": ("set",),
    "language": ("language", "lang"),
    "response": ("response",),
    "correct": ("correct",),
}
_FLAGGED = ("question", "answer", "context", "set", "response", "correct")

Layout = dict[str, str]
"""From each field that is there to its column's name, as the file spells it."""


@lru_cache(maxsize=256)  # JSON names its columns again in every row
def find_layout(names: tuple[str, ...], columns: Columns) -> Layout:
    """Match names without regard to case, spacing or punctuation. Two for one field is a `ValueError`."""
    layout = {}
    for field, found in _candidates(names, columns).items():
        if len(found) > 1:
            advice = f"name one with --{field}-column" if field in _FLAGGED else "keep one"
            raise ValueError(
                f"{_listed(found)} could each be the {field}: "
                + (advice if len(set(found)) > 1 else "rename or remove one")
            )
        layout[field] = found[0]
    return layout


def what_is_missing(names: tuple[str, ...], columns: Columns) -> str | None:
    """Why these cannot be the columns of a question set; None if they can."""
    fields = _candidates(names, columns)
    if "question" not in fields and "messages" not in fields:
        return _absent("question", names, columns)
    if "answer" not in fields and (columns.answer or not fields.keys() & {"answerable", "correct"}):
        return _absent("correct" if columns.correct or "response" in fields else "answer", names, columns)
    return None


@lru_cache(maxsize=256)
def _candidates(names: tuple[str, ...], columns: Columns) -> dict[str, list[str]]:
    flags = {field: name for field in _FLAGGED if (name := getattr(columns, field))}
    found = {
        field: [name] if names.count(name) == 1 else [n for n in names if normalise(n) == normalise(name)]
        for field, name in flags.items()
    }
    unclaimed = [name for name in names if not any(name in claimed for claimed in found.values())]
    for field, usual in _NAMES.items():
        if field not in flags and not (field == "messages" and columns.question):
            found[field] = [name for name in unclaimed if normalise(name) in usual]
    return {field: matches for field, matches in found.items() if matches}


def _absent(field: str, names: tuple[str, ...], columns: Columns) -> str:
    wanted = getattr(columns, field) or field
    return f"no {wanted!r} column among {_listed(names)}: name the right one with --{field}-column"


def _listed(names: Iterable[str]) -> str:
    return ", ".join([repr(name[:40]) for name in names if name][:20]) or "none"
