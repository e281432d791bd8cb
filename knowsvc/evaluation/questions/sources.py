"""Finding the questions that a command's DATA argument names."""

from dataclasses import dataclass
from pathlib import Path

from knowsvc.errors import DataError
from knowsvc.evaluation.questions.files import file_records
from knowsvc.evaluation.questions.layout import FileLayout
from knowsvc.evaluation.questions.public import PUBLIC_SETS, public_records
from knowsvc.evaluation.questions.question import Columns, Question
from knowsvc.evaluation.questions.records import to_entry
from knowsvc.evaluation.questions.shapes import Notation
from knowsvc.evaluation.questions.whole import complete

_STARTER = Path(__file__).with_name("starter.jsonl")
_DEFAULTS = Columns()


@dataclass(frozen=True)
class QuestionSet:
    """The questions of one source, and how it was understood."""

    source: str
    questions: list[Question]
    layouts: list[FileLayout]
    """One for a table. The rows of a JSON file may differ in their keys."""
    notation: Notation | None


def read_set(source: str, columns: Columns = _DEFAULTS, *, judged: bool = False) -> QuestionSet:
    """Every row, in order, of a file, of `starter`, or of a public set such as `triviaqa:train`.

    With `judged`, a judge will grade the replies, so a logged one needs no gold answer.
    Raises `DataError`, naming the place and the cause, at the first row that cannot be read.
    """
    name, _, split = source.lower().partition(":")
    if name in PUBLIC_SETS and not Path(source).is_file():
        entries = [to_entry(record, _DEFAULTS, judged=judged) for record in public_records(name, split, columns)]
    else:
        entries = [to_entry(record, columns, judged=judged) for record in file_records(_path(source), columns)]
    if not entries:
        raise DataError(f"{source}: there are no questions in it")
    questions, notation = complete(entries)
    # Any one row may lack these, so only the whole can show that a flag was mistyped.
    for field in ("context", "set", "response", "correct"):
        if (column := getattr(columns, field)) and all(getattr(q, field) is None for q in questions):
            raise DataError(f"{source}: --{field}-column names {column!r}, but no row has a value there")
    return QuestionSet(source, questions, list(dict.fromkeys(entry.layout for entry in entries)), notation)


def load_questions(source: str, columns: Columns = _DEFAULTS, *, judged: bool = False) -> list[Question]:
    return read_set(source, columns, judged=judged).questions


def _path(source: str) -> Path:
    path = _STARTER if source.lower() == "starter" else Path(source)
    if not path.exists():
        raise DataError(f"{source}: no such file, and not one of starter, {', '.join(PUBLIC_SETS)}")
    return path
