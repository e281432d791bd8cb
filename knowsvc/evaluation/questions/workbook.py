"""Excel workbooks, with each cell read as it is shown."""

import io
import warnings
from collections.abc import Iterator
from datetime import date, time, timedelta
from typing import Any

from knowsvc.errors import DataError
from knowsvc.evaluation.questions import number_formats
from knowsvc.evaluation.questions.cells import Unreadable
from knowsvc.evaluation.questions.question import Columns
from knowsvc.evaluation.questions.records import FileRecord
from knowsvc.evaluation.questions.table import TableRow, find_header, table_records


def workbook_records(name: str, data: bytes, columns: Columns) -> Iterator[FileRecord]:
    sheets = _sheets(name, data, columns.sheet)
    headers = {title: find_header(rows, columns) for title, rows in sheets.items()}
    usable = [title for title, header in headers.items() if header.problem is None]
    if len(usable) > 1:
        raise DataError(f"{name}: the sheets {', '.join(map(repr, usable))} hold questions; give --sheet")
    title = max(headers, key=lambda title: headers[title].rank)
    return table_records(f"{name}, sheet {title!r}, row", sheets[title], headers[title], columns)


def _sheets(name: str, data: bytes, wanted: str | None) -> dict[str, list[TableRow]]:
    from openpyxl import load_workbook

    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which hold no text
            book = load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            sheets = {
                sheet.title: _rows(sheet)
                for sheet in book.worksheets
                if wanted is None or sheet.title.strip().casefold() == wanted.strip().casefold()
            }
    except Exception as error:  # openpyxl passes on whatever the zip and XML parsers raise
        raise DataError(f"{name}: not a readable xlsx workbook ({error})") from None
    if not sheets:
        raise DataError(f"{name}: --sheet {wanted!r} is not among {', '.join(map(repr, book.sheetnames))}")
    return sheets


def _rows(sheet: Any) -> list[TableRow]:
    sheet.reset_dimensions()  # some programs record too small a size, which would hide rows
    return [TableRow(number, [_shown(cell) for cell in row]) for number, row in enumerate(sheet.iter_rows(), 1)]


def _shown(cell: Any) -> object:
    value = cell.value
    if cell.data_type == "e":
        return Unreadable(f"holds the spreadsheet error {value}", value)
    if isinstance(value, date) and cell.number_format.lower().replace("\\", "") == "yyyy-mm-dd":
        return f"{value:%Y-%m-%d}"
    if isinstance(value, date | time | timedelta):
        # It may have been typed as 1/2 or as 4 July, and the workbook does not remember which.
        return Unreadable(f"was stored as a date or time ({value}); format the cell as text and retype it", str(value))
    if cell.data_type == "n" and value is not None:
        try:
            return number_formats.shown(value, cell.number_format)
        except ValueError as error:
            return Unreadable(f"{error}; format the cell as text and retype it", str(value))
    return value
