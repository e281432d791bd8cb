"""Finding the questions that a command's DATA argument names."""

from pathlib import Path

from knowsvc.errors import DataError
from knowsvc.evaluation.questions.files import file_records
from knowsvc.evaluation.questions.public import PUBLIC_SETS, public_records
from knowsvc.evaluation.questions.question import Columns, Question
from knowsvc.evaluation.questions.records import to_question

_STARTER = Path(__file__).with_name("starter.jsonl")
_DEFAULTS = Columns()


def load_questions(source: str, columns: Columns = _DEFAULTS) -> list[Question]:
    """Every row, in order, of a file, of `starter`, or of a public set such as `triviaqa:train`.

    Raises `DataError`, naming the place and the cause, at the first row that cannot be read.
    """
    name, _, split = source.lower().partition(":")
    if name in PUBLIC_SETS:
        questions = [to_question(record, _DEFAULTS) for record in public_records(name, split, columns)]
    else:
        questions = [to_question(record, columns) for record in file_records(_path(source), columns)]
    if not questions:
        raise DataError(f"{source}: there are no questions in it")
    # Any one row may lack these, so only the whole can show that a flag was mistyped.
    for field in ("context", "set", "response", "correct"):
        if (column := getattr(columns, field)) and all(getattr(q, field) is None for q in questions):
            raise DataError(f"{source}: --{field}-column names {column!r}, but no row has a value there")
    return questions


def _path(source: str) -> Path:
    path = _STARTER if source.lower() == "starter" else Path(source)
    if not path.exists():
        raise DataError(f"{source}: no such file, and not one of starter, {', '.join(PUBLIC_SETS)}")
    return path
