"""CSV, TSV and other tables in text. Every cell stays text, so 007 and NA are answers like any other."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress

from knowsvc.errors import DataError
from knowsvc.evaluation.questions.inert import from_cell
from knowsvc.evaluation.questions.question import Columns
from knowsvc.evaluation.questions.records import Record
from knowsvc.evaluation.questions.table import Row, find_header, table_records

_SEPARATORS = ",;\t|"
_TOP = 100_000  # characters in which to look for the header
_MARKDOWN_RULE = re.compile(r"\s*:?-{3,}:?\s*")


def delimited_records(name: str, text: str, columns: Columns) -> Iterator[Record]:
    # The limit belongs to the whole process, and its default is shorter than a long context.
    csv.field_size_limit(max(csv.field_size_limit(), min(len(text), 2**31 - 1)))
    # The separator is the one that yields a header. Counting characters, as csv.Sniffer does, is
    # misled by titles, by commas in questions and by | between aliases.
    headers = {sep: find_header(_rows(name, text[:_TOP], sep, strict=False), columns) for sep in _SEPARATORS}
    separator = max(headers, key=lambda sep: headers[sep].rank)
    header = headers[separator]
    rows = _tabbed(name, text) if separator == "\t" else _rows(name, text, separator)
    if separator == "|":
        rows = (row for row in rows if not all(_MARKDOWN_RULE.fullmatch(str(c)) for c in row[1] if c))
    return table_records(f"{name}, line", rows, header, columns)


def _rows(name: str, text: str, separator: str, *, strict: bool = True) -> Iterator[Row]:
    """Strict, because a quote that never closes would swallow the rows after it."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict)
    number = 1
    try:
        for cells in reader:
            yield number, list(map(from_cell, cells))
            number = reader.line_num + 1
    except csv.Error as error:
        raise DataError(
            f"{name}, line {number}: the quotes don't pair up ({error}); "
            'put quotes around the whole cell, and write "" for a quote inside it'
        ) from None


def _tabbed(name: str, text: str) -> Iterator[Row]:
    """Spreadsheets quote the cells of a TSV file; most other programs write quotes as plain text."""
    with suppress(DataError):
        return iter(list(_rows(name, text, "\t")))
    return enumerate((line.split("\t") for line in text.split("\n")), 1)
