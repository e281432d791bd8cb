"""From a file's row, in whatever format, to a checked `Question`."""

import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar, get_args

from knowsvc.chat.request import ChatRequest
from knowsvc.errors import DataError
from knowsvc.evaluation.questions import assertions, cells, chats, choices, marks, nested, structures
from knowsvc.evaluation.questions.layout import FileLayout, find_layout, what_is_missing
from knowsvc.evaluation.questions.question import Columns, Question
from knowsvc.evaluation.questions.shapes import PROSE
from knowsvc.protocol import TaskName
from knowsvc.tasks import is_chat
from knowsvc.text.words import normalise

T = TypeVar("T")

_TASKS: tuple[TaskName, ...] = get_args(TaskName)
_BOXED = "\\boxed{"
# The column that keeps what could not be read as columns.
UNREAD = "unread"


@dataclass(frozen=True, slots=True)
class FileRecord:
    """A row by column name, and where a person would look for it: "faq.csv, line 7"."""

    place: str
    values: Mapping[str, object]
    # JSON has real lists, so a string under `answer` is one answer even if it holds a | or a bracket.
    from_json: bool = False
    problem: str | None = None


class Entry(NamedTuple):
    """A row as far as it can be read alone. Only the whole file shows which option its answer names."""

    place: str
    layout: FileLayout
    question: Question


def to_entry(record: FileRecord, columns: Columns, *, judged: bool) -> Entry:
    try:
        if record.problem:
            raise ValueError(record.problem)
        names = tuple(record.values)
        if missing := what_is_missing(names, columns):
            raise ValueError(missing)
        layout = find_layout(names, columns)
        reader = _RowReader(record, layout, judged)
        return Entry(record.place, layout, reader.logged() if columns.logged else reader.question())
    except ValueError as error:
        raise DataError(f"{record.place}: {error}") from None
    except RecursionError:
        raise DataError(f"{record.place}: the row is nested too deeply") from None


class _RowReader:
    def __init__(self, record: FileRecord, layout: FileLayout, judged: bool) -> None:
        self._record, self._judged = record, judged
        self._shape, self._columns, self._options = layout.shape, dict(layout.columns), layout.options
        self._values = {field: nested.value_at(record.values, name) for field, name in layout.columns.items()}
        self._is_worked = False
        self._open_objects()

    def question(self) -> Question:
        chat = self._chat()
        row = self._asked(chat)
        row = replace(
            row,
            fields=self._structure("fields", structures.json_object),
            calls=self._structure("calls", lambda value: structures.calls(value, row.tools)),
        )
        if chat and chat.calls and row.calls is None:
            row = replace(row, calls=self._parse("the last turn", lambda v: structures.calls(v, row.tools), chat.calls))
        reply = chat.reply if chat and chat.reply and not chat.calls else self._read("reply", cells.verbatim)
        row = self._with_options(self._with_gold(row, reply))
        if row.correct is False:
            spans = self._structure("sentences", marks.wrong_spans) or ()
            row = replace(row, wrong_spans=spans, wrong_paths=self._read("wrong", marks.wrong_paths) or ())
        return replace(row, task=row.task or self._task_by_shape(row))

    def logged(self) -> Question:
        """The row with its reply, whatever gold answer or grade it has or lacks."""
        chat = self._chat()
        row = self._asked(chat)
        row = replace(row, response=self._logged_reply(chat))
        if nested.message_text(self._record.values) is None:
            row = self._with_options(row)
        return row

    def _logged_reply(self, chat: chats.Chat | None) -> str:
        """A column named `answer` holds it only where nothing else can."""
        if reply := self._read("response", cells.verbatim) or self._read("reply", cells.verbatim):
            return reply
        if chat and chat.reply:
            return chat.reply
        if chat and chat.calls:
            raise ValueError("the last turn has only tool calls, and a logged reply is scored as text")
        if column := self._columns.get("response") or self._columns.get("reply"):
            raise ValueError(f"{column!r} is blank")
        if reply := self._parse("the row", nested.message_text, self._record.values):
            return reply
        if normalise(self._columns.get("answer", "")) == "answer" and (reply := self._read("answer", cells.verbatim)):
            return reply
        raise ValueError("the row has no reply: end its chat with the assistant's turn, or give --response-column")

    def _open_objects(self) -> None:
        """Exports keep the question in an object of inputs or in a request, and the reply in a message."""
        asked = nested.asked_fields(self._raw("question"))
        if asked:
            self._columns |= dict.fromkeys(asked, self._columns["question"])
            self._values |= asked
        asks_for_json = self._raw("response_format") or self._raw("structured_outputs")
        has_outputs = asked and "messages" not in asked and not asks_for_json
        for field in ("answer", "reply", "response"):
            value = self._raw(field)
            if has_outputs and self._read(field, nested.message_text) is None:
                value = self._values[field] = nested.answer_in(value)
            if (text := self._read(field, nested.message_text)) is not None:
                self._values[field] = text
            elif asks_for_json and field != "answer" and isinstance(value, dict):
                self._values[field] = json.dumps(structures.data(value), ensure_ascii=False)

    def _chat(self) -> chats.Chat | None:
        chat = self._read("messages", chats.read_chat)
        if chat is None and chats.is_chat(self._raw("question")):
            chat = self._read("question", chats.read_chat)
        return chat

    def _asked(self, chat: chats.Chat | None) -> Question:
        question = chat.question if chat else self._prompt()
        messages = chat.messages if chat else None
        if system := self._read("system", cells.passages):
            messages = ({"role": "system", "content": system}, *(messages or [{"role": "user", "content": question}]))
        return Question(
            question=question,
            messages=messages,
            context=self._read("context", cells.passages) or None,
            set=self._read("set", cells.text),
            language=self._read("language", cells.language),
            task=_task(self._raw("task")) or self._shape.task,
            response_format=self._structure("response_format", structures.response_format),
            tools=self._structure("tools", structures.tools) or (),
            tool_choice=self._read("tool_choice", structures.tool_choice),
            structured_outputs=self._structure("structured_outputs", structures.json_object),
            documents=self._structure("documents", structures.documents) or (),
            chat_template_kwargs=self._structure("chat_template_kwargs", structures.json_object),
        )

    def _prompt(self) -> str:
        if not (question := self._read("question", cells.text)):
            column = self._columns.get("question") or self._columns["messages"]
            raise ValueError(f"the question is blank ({column!r})")
        return self._shape.prompt.format(question=question, detail=self._read("detail", cells.text) or "").strip()

    def _with_gold(self, row: Question, reply: str | None) -> Question:
        """`reply` is the gold answer, unless the file has another gold or a grade, or a judge is to grade it."""
        answers = self._answers()
        correct = self._read("correct", cells.boolean)
        response = self._read("response", cells.verbatim)
        has_structure = row.fields is not None or row.calls is not None
        if reply and (has_structure or self._judged or self._columns.keys() & {"answer", "answerable", "correct"}):
            response = response or reply
        elif reply:
            answers = (self._final(cells.text(reply)),)
        if correct is not None and response is None and not self._columns.keys() & {"response", "reply"}:
            raise ValueError("the row is graded but has no 'response': name it with --response-column")
        row = replace(row, answers=answers or (), response=response if correct is None else response or "")
        if ChatRequest(row.request_parts).asks_for_json and not has_structure and len(row.answers) == 1:
            with suppress(ValueError):
                return replace(row, answers=(), fields=structures.json_object(row.answers[0]), correct=correct)
        if answers is not None or has_structure or correct is not None or is_chat(row.task):
            return replace(row, correct=correct)
        if response is not None and self._judged:
            return replace(row, needs_judge=True)
        raise ValueError(self._why_ungradable(has_reply=response is not None))

    def _why_ungradable(self, *, has_reply: bool) -> str:
        if "answer" in self._columns or "answerable" in self._columns:
            return "the answer is blank; if no answer is right, write [] or set 'answerable' to false"
        if "correct" in self._columns:
            return f"{self._columns['correct']!r} is blank: grade the reply, or remove the row"
        if has_reply:
            return (
                "the reply has no gold answer and no grade: name their column with --answer-column or "
                "--correct-column, or let a judge grade it, with --judge-url or --judge-model"
            )
        return "no 'answer' column, and no other gold: name the right one with --answer-column"

    def _answers(self) -> tuple[str, ...] | None:
        """The gold answers. They are empty where the row is unanswerable, and None where it says nothing."""
        answers = self._read("answer", self._aliases)
        if self._read("impossible", cells.boolean):
            return ()
        answerable = self._read("answerable", cells.boolean)
        if answerable is False:
            if answers:
                raise ValueError("'answerable' is false, but the row has an answer")
            return ()
        if answerable and answers == ():
            raise ValueError("'answerable' is true, but the list of answers is empty")
        return answers

    def _aliases(self, value: object) -> tuple[str, ...]:
        if isinstance(value, dict) and (self._raw("response_format") or self._raw("structured_outputs")):
            return (json.dumps(structures.json_object(value)),)
        if not isinstance(value, str) or value == "[]":
            return cells.aliases(value)
        if not self._record.from_json:
            cells.refuse_mangled(value)
        if self._columns["answer"].startswith("__expected"):
            return cells.aliases(assertions.gold_answers(value))
        if not cells.is_structured(value) and (final := self._final(value)) != value:
            return (final,)
        name = normalise(self._columns["answer"])
        is_one = name in PROSE or (self._record.from_json and name == "answer")
        if is_one and (self._record.from_json or not cells.is_list(value)):
            return cells.aliases([value])
        return cells.aliases(value, self._shape.separator)

    def _final(self, gold: str) -> str:
        """The result of a worked solution; any other gold answer as it is."""
        result = _result(gold)
        self._is_worked = result is not None
        return result or gold

    def _with_options(self, row: Question) -> Question:
        cell = self._raw("choices")
        if self._options:
            listed = [self._record.values[name] for name in self._options]
            while listed and cells.is_blank(listed[-1]):
                listed.pop()
            options, labels = self._parse("an option", choices.read_options, listed)
        elif cells.is_structured(cell) or (isinstance(cell, str) and "|" in cell):
            options, labels = self._parse(repr(self._columns["choices"]), choices.read_options, cell)
        else:
            return row
        if labels and all(answer in labels for answer in row.answers):
            row = replace(row, answers=tuple(options[labels.index(answer)] for answer in row.answers))
        return replace(row, choices=options)

    def _task_by_shape(self, row: Question) -> TaskName | None:
        if row.fields is not None or row.calls is not None:
            return "fields"
        if row.structured_outputs and "choice" in row.structured_outputs:
            return "choice"
        if row.choices:
            return "choice"
        if row.context:
            return "grounded"
        return "reasoning" if self._is_worked else None

    def _structure(self, field: str, parse: Callable[[object], T]) -> T | None:
        """Plain text under `tools` or `fields` is some other column of that name."""
        return self._read(field, parse) if cells.is_structured(self._raw(field)) else None

    def _raw(self, field: str) -> object:
        return self._values.get(field)

    def _read(self, field: str, parse: Callable[[object], T]) -> T | None:
        value = self._raw(field)
        return None if cells.is_blank(value) else self._parse(repr(self._columns[field]), parse, value)

    def _parse(self, subject: str, parse: Callable[[object], T], value: object) -> T:
        try:
            return parse(value)
        except ValueError as error:
            raise ValueError(f"{subject} {error}") from None


def _task(value: object) -> TaskName | None:
    """Benchmarks use a `task` column for names of their own, which say nothing here."""
    return next((task for task in _TASKS if isinstance(value, str) and normalise(value) == task), None)


def _result(solution: str) -> str | None:
    """What follows GSM8K's `####`, or what stands in MATH's last box."""
    working, _, result = solution.strip().rpartition("####")
    if working and re.fullmatch(r"[^\w\n]*+\d.*", result):
        return result.strip()
    _, box, rest = solution.rpartition(_BOXED)
    depth = 1
    for index, character in enumerate(rest if box else ""):
        depth += (character == "{") - (character == "}")
        if not depth:
            return rest[:index].strip() or None
    return None
