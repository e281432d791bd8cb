"""From a file's row, in whatever format, to a checked `Question`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeVar

from knowsvc.errors import DataError
from knowsvc.evaluation.questions import cells
from knowsvc.evaluation.questions.layout import find_layout, what_is_missing
from knowsvc.evaluation.questions.question import Columns, Question

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Record:
    """A row by column name, and where a person would look for it: "faq.csv, line 7"."""

    place: str
    values: Mapping[str, object]
    # JSON has real lists, so a string under `answer` is one answer even if it holds a | or a bracket.
    from_json: bool = False


def to_question(record: Record, columns: Columns) -> Question:
    try:
        return _Row(record, columns).question()
    except ValueError as error:
        raise DataError(f"{record.place}: {error}") from None


class _Row:
    def __init__(self, record: Record, columns: Columns) -> None:
        names = tuple(record.values)
        if missing := what_is_missing(names, columns):
            raise ValueError(missing)
        self._record = record
        self._layout = find_layout(names, columns)

    def question(self) -> Question:
        chat = "question" if isinstance(self._raw("question"), list) else "messages"
        messages = self._read(chat, cells.conversation)
        question = cells.last_question(messages) if messages else self._read("question", cells.text)
        if not question:
            raise ValueError("the question is blank")
        answers = self._answers()
        response, correct = self._grade(has_gold=answers is not None)
        return Question(
            question=question,
            answers=answers or (),
            messages=messages,
            context=self._read("context", cells.passages) or None,
            set=self._read("set", cells.text),
            language=self._read("language", cells.language),
            response=response,
            correct=correct,
        )

    def _answers(self) -> tuple[str, ...] | None:
        """Empty where the row says that it is unanswerable, and None where it says nothing."""
        answers = self._read("answer", self._aliases)
        answerable = self._read("answerable", cells.boolean)
        if answerable is False:
            if answers:
                raise ValueError("'answerable' is false, but the row has an answer")
            return ()
        if answerable and answers == ():
            raise ValueError("'answerable' is true, but the list of answers is empty")
        return answers

    def _aliases(self, value: object) -> tuple[str, ...]:
        single = self._record.from_json and self._layout["answer"].strip().casefold() == "answer"
        return cells.aliases([value] if single and isinstance(value, str) and value != "[]" else value)

    def _grade(self, *, has_gold: bool) -> tuple[str | None, bool | None]:
        correct = self._read("correct", cells.boolean)
        if correct is not None:
            if "response" not in self._layout:
                raise ValueError("the row is graded but has no 'response': name it with --response-column")
            return self._read("response", cells.verbatim) or "", correct
        if has_gold:
            return None, None
        if "answer" not in self._layout and "correct" in self._layout:
            raise ValueError(f"{self._layout['correct']!r} is blank: grade the reply, or remove the row")
        raise ValueError("the answer is blank; if no answer is right, write [] or set 'answerable' to false")

    def _raw(self, field: str) -> object:
        return self._record.values[self._layout[field]] if field in self._layout else None

    def _read(self, field: str, parse: Callable[[object], T]) -> T | None:
        value = self._raw(field)
        try:
            return None if cells.is_blank(value) else parse(value)
        except ValueError as error:
            raise ValueError(f"{self._layout[field]!r} {error}") from None
