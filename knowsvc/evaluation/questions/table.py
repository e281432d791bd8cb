"""What CSV files and worksheets share: a header somewhere near the top, and rows of cells below it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from knowsvc.errors import DataError
from knowsvc.evaluation.questions.cells import is_blank
from knowsvc.evaluation.questions.layout import find_layout, what_is_missing
from knowsvc.evaluation.questions.question import Columns
from knowsvc.evaluation.questions.records import UNREAD, FileRecord

_ROWS_ABOVE_HEADER = 30


class TableRow(NamedTuple):
    # As an editor or a spreadsheet shows it beside the row.
    number: int
    cells: Sequence[object]
    # Why it could not be split. Its text is then its one cell.
    problem: str | None = None


@dataclass(frozen=True, slots=True)
class Header:
    number: int
    names: tuple[str, ...]
    problem: str | None
    """Set where no row qualified, and this is only the likeliest."""

    @property
    def rank(self) -> tuple[bool, int]:
        return self.problem is None, sum(map(bool, self.names))


def find_header(rows: Iterable[TableRow], columns: Columns) -> Header:
    """The first row that names the needed columns. What stands above it is a title."""
    likeliest = Header(1, (), "there are no rows")
    for number, cells, _ in islice(_filled(rows), _ROWS_ABOVE_HEADER):
        names = _names(cells)
        header = Header(number, names, what_is_missing(names, columns))
        if header.problem is None and header.rank[1] > 1:  # a lone "Messages" may be a title
            return header
        likeliest = max(likeliest, header, key=lambda candidate: candidate.rank)
    return likeliest


def table_records(place: str, rows: Iterable[TableRow], header: Header, columns: Columns) -> Iterator[FileRecord]:
    """The rows below the header. `place` lacks only a row's number: "faq.csv, line"."""
    try:
        if header.problem:
            raise ValueError(header.problem)
        find_layout(header.names, columns)  # two columns of one name would merge unseen in a record
    except ValueError as error:
        raise DataError(f"{place} {header.number}: {error}") from None
    names, width = _distinct(header.names), len(header.names)
    for number, cells, problem in _filled(rows):
        if number <= header.number or _names(cells) == header.names:  # files pasted together repeat it
            continue
        values = dict(zip(names, [*cells, *[None] * width], strict=False))
        if problem:
            values = {UNREAD: cells[0]}
        elif not all(map(is_blank, cells[width:])):
            values[UNREAD] = cells[width:]
            problem = (
                f"the row has more cells than the header's {width}; "
                "name every column, and put quotes around a cell that holds the separator"
            )
        yield FileRecord(f"{place} {number}", values, problem=problem)


def _distinct(names: Sequence[str]) -> list[str]:
    """A name that comes again gets its column's number, so that no cell is lost."""
    return [f"{name} ({at + 1})".strip() if name in names[:at] else name for at, name in enumerate(names)]


def _filled(rows: Iterable[TableRow]) -> Iterator[TableRow]:
    return (row for row in rows if not all(map(is_blank, row.cells)))


def _names(cells: Sequence[object]) -> tuple[str, ...]:
    names = ["" if is_blank(cell) else str(cell).strip() for cell in cells]
    while names and not names[-1]:
        names.pop()
    return tuple(names)
