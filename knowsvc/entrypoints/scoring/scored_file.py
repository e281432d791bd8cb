"""The file of scored rows. It grows in the order of the log, and so is also the record of how far a run came."""

import csv
import io
import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple, Protocol

from knowsvc.common.files import PRIVATE
from knowsvc.errors import KnowsvcError
from knowsvc.evaluation.questions.cells import Numeral, Unreadable, is_blank
from knowsvc.evaluation.questions.inert import from_cell, to_cell
from knowsvc.evaluation.questions.records import FileRecord
from knowsvc.protocol import Json

_ADDED = ("knowledge.knows", "knowledge.confidence", "knowledge", "knowledge_error")
_OTHER_FORMATS = (".json", ".parquet", ".tsv", ".xls", ".xlsx")
_PLAIN_NUMBER = re.compile(r"-\d+(?:[.,]\d+)?")


class RowOutcome(NamedTuple):
    """A row's verdict, or why it has none."""

    knowledge: Json | None
    error: str | None = None


class FileFormat(Protocol):
    """A row is its own columns, and then its outcome up to the end of that line."""

    @property
    def header(self) -> str: ...

    def own(self, values: Mapping[str, object]) -> str: ...

    def added(self, outcome: RowOutcome) -> str: ...

    def outcome(self, added: str) -> RowOutcome: ...


class JsonLines:
    header = ""

    def own(self, values: Mapping[str, object]) -> str:
        return _as_json(_renamed(values)).removesuffix("}") + ", "

    def added(self, outcome: RowOutcome) -> str:
        error = {"knowledge_error": outcome.error} if outcome.error else {}
        return json.dumps({"knowledge": outcome.knowledge, **error}, ensure_ascii=False).removeprefix("{") + "\n"

    def outcome(self, added: str) -> RowOutcome:
        found = json.loads("{" + added)
        return RowOutcome(found["knowledge"], found.get("knowledge_error"))


class Csv:
    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        # The byte-order mark is what makes Excel read UTF-8.
        self.header = "\ufeff" + _csv_line([*_renamed(dict.fromkeys(names)), *_ADDED])

    def own(self, values: Mapping[str, object]) -> str:
        return _csv_line([values.get(name) for name in self._names]).removesuffix("\r\n") + ","

    def added(self, outcome: RowOutcome) -> str:
        knowledge = outcome.knowledge or {}
        return _csv_line([knowledge.get("knows"), knowledge.get("confidence"), outcome.knowledge, outcome.error])

    def outcome(self, added: str) -> RowOutcome:
        _, _, knowledge, error = next(csv.reader([added]))
        return RowOutcome(json.loads(knowledge or "null"), from_cell(error) or None)


def format_for(path: Path, names: Sequence[str]) -> FileFormat:
    """`names` are all the log's columns."""
    if path.suffix.lower() in _OTHER_FORMATS:
        raise KnowsvcError(f"--out {path}: scored rows are written as JSONL or CSV, so end it in .jsonl or .csv")
    return Csv(names) if path.suffix.lower() == ".csv" else JsonLines()


class ScoredFile:
    """Each row is first looked for with `earlier`. From the first that is not there, they are added."""

    def __init__(self, path: Path, file: BinaryIO, form: FileFormat) -> None:
        self._path, self._file, self._format = path, file, form
        if not self._goes_on_with(_encoded(form.header)):
            self._write(form.header)

    def earlier(self, record: FileRecord) -> RowOutcome | None:
        """What an earlier run wrote for the row. Half a row, which a kill can leave, is taken off."""
        start = self._file.tell()
        if not self._goes_on_with(_encoded(self._format.own(record.values))):
            return None
        added = self._file.readline()
        if not added.endswith(b"\n"):
            self._cut_at(start)
            return None
        try:
            return self._format.outcome(added.decode())
        except (ValueError, KeyError, csv.Error):
            raise self._holds_other_rows() from None

    def add(self, record: FileRecord, outcome: RowOutcome) -> None:
        self._write(self._format.own(record.values) + self._format.added(outcome))

    def check_end(self) -> None:
        if self._file.read(1):
            raise self._holds_other_rows()

    def _goes_on_with(self, expected: bytes) -> bool:
        start = self._file.tell()
        found = self._file.read(len(expected))
        if not expected.startswith(found):
            raise self._holds_other_rows()
        if found != expected:
            self._cut_at(start)
        return found == expected

    def _cut_at(self, offset: int) -> None:
        self._file.seek(offset)
        self._file.truncate()

    def _write(self, text: str) -> None:
        self._file.write(_encoded(text))
        self._file.flush()

    def _holds_other_rows(self) -> KnowsvcError:
        return KnowsvcError(f"{self._path} holds other rows than this log's: remove it, or give another --out")


@contextmanager
def open_scored(path: Path, form: FileFormat) -> Iterator[ScoredFile]:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(PRIVATE)
    with path.open("r+b") as file:
        yield ScoredFile(path, file, form)


def _renamed(values: Mapping[str, object]) -> dict[str, object]:
    """A log may have its own `knowledge`, which then becomes `logged_knowledge`."""
    renamed = {}
    for column, value in values.items():
        name = column
        while name in _ADDED or (name != column and name in values):
            name = f"logged_{name}"
        renamed[name] = value
    return renamed


def _as_json(value: object) -> str:
    """Numbers keep the digits that they were logged with."""
    match value:
        case Numeral():
            return value
        case dict():
            return "{" + ", ".join(f"{_as_json(str(key))}: {_as_json(item)}" for key, item in value.items()) + "}"
        case list() | tuple():
            return "[" + ", ".join(map(_as_json, value)) + "]"
        case float() if not math.isfinite(value):
            return "null"
    return json.dumps(value, ensure_ascii=False, default=_as_text)


def _as_text(value: object) -> str:
    return value.stored if isinstance(value, Unreadable) else str(value)


def _csv_line(values: Sequence[object]) -> str:
    line = io.StringIO()
    csv.writer(line, quoting=csv.QUOTE_ALL).writerow(map(_cell, values))
    return line.getvalue()


def _cell(value: object) -> str:
    if isinstance(value, str):
        return value if _PLAIN_NUMBER.fullmatch(value) else to_cell(value)
    return "" if is_blank(value) else to_cell(json.loads(_as_json(value)))


def _encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")
