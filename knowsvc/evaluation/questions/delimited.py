"""CSV, TSV and other tables in text. Every cell stays text, so 007 and NA are answers like any other."""

import csv
import io
import re
from collections import deque
from collections.abc import Iterator
from typing import TextIO

from knowsvc.evaluation.questions.decoding import DAMAGED, damage_in
from knowsvc.evaluation.questions.inert import from_cell
from knowsvc.evaluation.questions.question import Columns
from knowsvc.evaluation.questions.records import FileRecord
from knowsvc.evaluation.questions.table import TableRow, find_header, table_records

_SEPARATORS = ",;\t|"
_TOP = 100_000  # characters in which to look for the header
_LONGEST_CELL = 2**24
_MARKDOWN_RULE = re.compile(r"\s*:?-{3,}:?\s*")
_HOW_TO_QUOTE = 'put quotes around the whole cell, and write "" for a quote inside it'


def delimited_records(name: str, file: TextIO, columns: Columns) -> Iterator[FileRecord]:
    # The limit belongs to the whole process, and its default is shorter than a long context.
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    top = file.read(_TOP)
    file.seek(0)
    # The separator is the one that yields a header. Counting characters, as csv.Sniffer does, is
    # misled by titles, by commas in questions and by | between aliases.
    headers = {sep: find_header(_rows(io.StringIO(top), sep, strict=False), columns) for sep in _SEPARATORS}
    separator = max(headers, key=lambda sep: headers[sep].rank)
    rows = _rows(file, separator)
    if separator == "|":
        rows = (row for row in rows if not all(_MARKDOWN_RULE.fullmatch(str(c)) for c in row.cells if c))
    return table_records(f"{name}, line", rows, headers[separator], columns)


class _Lines:
    """A file's lines. Those that a reader took for one row can be given back."""

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self.taken: list[str] = []
        self.given_back: deque[str] = deque()

    def __iter__(self) -> "_Lines":
        return self

    def __next__(self) -> str:
        line = self.given_back.popleft() if self.given_back else next(self._file).lstrip("\ufeff")
        self.taken.append(line)
        return line


def _rows(file: TextIO, separator: str, *, strict: bool = True) -> Iterator[TableRow]:
    """Strict, because a quote that never closes would swallow the rows after it."""
    lines, number = _Lines(file), 1
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    while True:
        lines.taken = []
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            first, *swallowed = lines.taken
            lines.given_back.extendleft(reversed(swallowed))
            yield TableRow(number, [first.rstrip("\n")], f"the quotes don't pair up ({error}); {_HOW_TO_QUOTE}")
            number += 1
            continue
        if strict and any(DAMAGED in line for line in lines.taken):
            yield TableRow(number, ["".join(lines.taken).rstrip("\n")], damage_in(file))
        else:
            yield TableRow(number, list(map(from_cell, cells)))
        number += len(lines.taken)
