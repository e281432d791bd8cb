"""Which of a file's columns holds what."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile
from string import ascii_lowercase

from knowsvc.evaluation.questions.question import Columns
from knowsvc.evaluation.questions.shapes import LOGGED, OTHERS, PLAIN, SHAPES, USUAL, FileShape
from knowsvc.tasks import is_chat
from knowsvc.text.words import normalise

_FLAGGED = ("question", "answer", "context", "set", "response", "correct")
# With any of these, a row can be graded or says that it has no grade.
_GRADABLE = {"answer", "answerable", "correct", "response", "reply", "messages", "fields", "calls", "task"}

_Candidates = dict[str, list[str]]


@dataclass(frozen=True, eq=False)
class FileLayout:
    """A shape, and the columns in which one file has it. Each name is spelt as in the file."""

    shape: FileShape
    columns: dict[str, str]
    """From each field that is there to its column."""
    options: tuple[str, ...]
    """The columns that hold one option each."""
    unused: tuple[str, ...]


@lru_cache(maxsize=256)  # JSON names its columns again in every row
def find_layout(names: tuple[str, ...], columns: Columns) -> FileLayout:
    """Match names without regard to case, spacing or punctuation. Two for one field is a `ValueError`."""
    shape, candidates = _match(names, columns)
    for field, found in candidates.items():
        if len(found) > 1:
            advice = f"name one with --{field}-column" if field in _FLAGGED else "keep one"
            if len(set(found)) == 1:
                advice = "rename or remove one"
            raise ValueError(f"{_listed(found)} could each be the {field}: {advice}")
    fields = {field: found[0] for field, found in candidates.items()}
    used = {_column_of(name, names) for name in fields.values()}
    rest = [name for name in names if name and name not in used]
    options = () if "choices" in fields else _option_columns(rest)
    return FileLayout(shape, fields, options, tuple(name for name in rest if name not in options))


def what_is_missing(names: tuple[str, ...], columns: Columns) -> str | None:
    """Why these cannot be the columns of a question set; None if they can."""
    field = _missing(*_match(names, columns), columns)
    if field is None:
        return None
    wanted = getattr(columns, field) or field
    return f"no {wanted!r} column among {_listed(names)}: name the right one with --{field}-column"


@lru_cache(maxsize=256)
def _match(names: tuple[str, ...], columns: Columns) -> tuple[FileShape, _Candidates]:
    """The first shape that fits. Someone who names the question's column is describing the file, so none is tried."""
    by_name: _Candidates = {}
    for name in names:
        by_name.setdefault(normalise(name), []).append(name)
    flagged = {field: _named(name, names, by_name) for field in _FLAGGED if (name := getattr(columns, field))}
    claimed = {_column_of(name, names) for found in flagged.values() for name in found}
    free = {key: rest for key, found in by_name.items() if (rest := [n for n in found if n not in claimed])}
    for shape in () if columns.question else SHAPES:
        if _fits(shape, free, columns):
            assigned = _assign(shape, free, flagged, columns)
            if not _missing(shape, assigned, columns):
                return shape, assigned
    return PLAIN, _assign(PLAIN, free, flagged, columns)


def _named(flag: str, names: tuple[str, ...], by_name: _Candidates) -> list[str]:
    """The columns that a flag may mean. It may also be a path into a column, as in `inputs.question`."""
    if names.count(flag) == 1:
        return [flag]
    if normalise(flag) in by_name:
        return by_name[normalise(flag)]
    return [flag] if _column_of(flag, names) in names else []


def _column_of(name: str, names: tuple[str, ...]) -> str:
    return name if name in names else name.partition(".")[0]


def _fits(shape: FileShape, free: _Candidates, columns: Columns) -> bool:
    """A shape needs its columns, and never overrules a question or an answer that has its usual name."""
    needs = {field: names for field, names in shape.needs.items() if not (field == "answer" and columns.answer)}
    if not needs or not all(free.keys() & names for names in needs.values()):
        return False
    others = free.keys() - {name for names in needs.values() for name in names}
    overrules_question = needs.keys() & {"question", "messages"} and others & {*USUAL["question"], *USUAL["messages"]}
    return not (overrules_question or (needs.keys() & {"answer"} and others & {*USUAL["answer"]}))


def _assign(shape: FileShape, free: _Candidates, flagged: _Candidates, columns: Columns) -> _Candidates:
    free, found = dict(free), dict(flagged)
    if "question" in flagged:
        found["messages"] = []
    for table in (LOGGED if columns.logged else {}, shape.needs, USUAL, shape.may, OTHERS):
        for field, names in table.items():
            if field not in found and (present := [name for name in names if name in free]):
                found[field] = [name for key in present[: None if table is USUAL else 1] for name in free.pop(key)]
    return {field: names for field, names in found.items() if names}


def _missing(shape: FileShape, fields: _Candidates, columns: Columns) -> str | None:
    if "question" not in fields and "messages" not in fields:
        return "question"
    if columns.logged:
        may_hold_reply = {"response"} if columns.response else {"response", "reply", "messages", "answer"}
        return None if fields.keys() & may_hold_reply else "response"
    if columns.answer and "answer" not in fields:
        return "answer"
    if not fields.keys() & _GRADABLE and not is_chat(shape.task):
        return "correct" if columns.correct else "answer"
    return None


def _option_columns(names: list[str]) -> tuple[str, ...]:
    """Such as `option_a` or `Choice 1`. Bare letters may be a formula's variables, so it takes A to D."""
    by_name = {normalise(name).replace(" ", ""): name for name in names}
    for prefix in ("option", "choice", ""):
        for marks in (ascii_lowercase, "123456789") if prefix else (ascii_lowercase,):
            found = tuple(by_name[key] for key in takewhile(by_name.__contains__, (prefix + mark for mark in marks)))
            if len(found) >= (2 if prefix else 4):
                return found
    return ()


def _listed(names: Iterable[str]) -> str:
    return ", ".join([repr(name[:40]) for name in names if name][:20]) or "none"
