"""A question file's rows. Its format is told from its content, since names often mislead."""

import re
from collections.abc import Iterator
from pathlib import Path

from knowsvc.errors import DataError
from knowsvc.evaluation.questions.cells import is_blank
from knowsvc.evaluation.questions.decoding import decode
from knowsvc.evaluation.questions.delimited import delimited_records
from knowsvc.evaluation.questions.json_text import json_records
from knowsvc.evaluation.questions.question import Columns
from knowsvc.evaluation.questions.records import Record
from knowsvc.evaluation.questions.workbook import workbook_records

_ZIP, _PARQUET, _OLD_OFFICE = b"PK\x03\x04", b"PAR1", b"\xd0\xcf\x11\xe0"
# A file copied from a chat keeps its Markdown fence. The lines are emptied, so their numbers hold.
_FENCE = re.compile(r"\A```\w*(\n.*\n)```\s*\Z", re.DOTALL)


def file_records(path: Path, columns: Columns) -> Iterator[Record]:
    name = str(path)
    try:
        data = path.read_bytes()
    except OSError as error:
        raise DataError(f"{name}: {error.strerror}") from None
    if data.startswith(_ZIP):
        return workbook_records(name, data, columns)
    if data.startswith(_OLD_OFFICE):
        raise DataError(f"{name}: an .xls or password-protected workbook; save it as plain xlsx or CSV")
    if columns.sheet:
        raise DataError(f"{name}: --sheet is for xlsx workbooks, and this is not one")
    if data.startswith(_PARQUET):
        return _parquet_records(name, data)
    text = _FENCE.sub(r"\1", decode(name, data, columns.encoding))
    start = "".join(text[:1000].split())
    if path.suffix.lower() in (".json", ".jsonl", ".ndjson") or start.startswith(('{"', "[{")):
        return json_records(name, text, columns)
    return delimited_records(name, text, columns)


def _parquet_records(name: str, data: bytes) -> Iterator[Record]:
    import pyarrow
    from pyarrow.parquet import ParquetFile

    try:
        batches = ParquetFile(pyarrow.BufferReader(data)).iter_batches(batch_size=4096)
        for number, row in enumerate((row for batch in batches for row in batch.to_pylist()), 1):
            if not all(map(is_blank, row.values())):
                yield Record(f"{name}, row {number}", {key: _as_written(value) for key, value in row.items()})
    except (pyarrow.ArrowException, OSError) as error:
        raise DataError(f"{name}: not a readable Parquet file ({error})") from None


def _as_written(value: object) -> object:
    """Parquet gives every object in a column each key that any of them has."""
    if isinstance(value, dict):
        return {key: _as_written(item) for key, item in value.items() if item is not None}
    return list(map(_as_written, value)) if isinstance(value, list) else value
