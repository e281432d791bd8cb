"""A question file's rows. Its format is told from its content, since names often mislead."""

from collections.abc import Iterator
from pathlib import Path

from knowsvc.errors import DataError
from knowsvc.evaluation.questions.cells import is_blank
from knowsvc.evaluation.questions.decoding import open_text
from knowsvc.evaluation.questions.delimited import delimited_records
from knowsvc.evaluation.questions.json_text import json_records
from knowsvc.evaluation.questions.question import Columns
from knowsvc.evaluation.questions.records import FileRecord
from knowsvc.evaluation.questions.workbook import workbook_records

_ZIP, _PARQUET, _OLD_OFFICE = b"PK\x03\x04", b"PAR1", b"\xd0\xcf\x11\xe0"


def file_records(path: Path, columns: Columns) -> Iterator[FileRecord]:
    """Text and Parquet are read as the rows are asked for. A row that cannot be read has its `problem`."""
    name = str(path)
    if path.is_fifo():
        raise DataError(f"{name}: a pipe cannot be read twice; save its rows in a file")
    try:
        with path.open("rb") as file:
            magic = file.read(len(_ZIP))
    except OSError as error:
        raise DataError(f"{name}: {error.strerror}") from None
    if magic == _ZIP:
        return workbook_records(name, path.read_bytes(), columns)
    if magic == _OLD_OFFICE:
        raise DataError(f"{name}: an .xls or password-protected workbook; save it as plain xlsx or CSV")
    if columns.sheet:
        raise DataError(f"{name}: --sheet is for xlsx workbooks, and this is not one")
    if magic == _PARQUET:
        return _parquet_records(name)
    return _text_records(path, columns)


def _text_records(path: Path, columns: Columns) -> Iterator[FileRecord]:
    with open_text(path, columns.encoding) as file:
        start = "".join(file.read(1000).split()).lstrip("\ufeff")
        file.seek(0)
        if path.suffix.lower() in (".json", ".jsonl", ".ndjson") or start.startswith(('{"', "[{")):
            yield from json_records(str(path), file, columns)
        else:
            yield from delimited_records(str(path), file, columns)


def _parquet_records(name: str) -> Iterator[FileRecord]:
    import pyarrow
    from pyarrow.parquet import ParquetFile

    try:
        batches = ParquetFile(name).iter_batches(batch_size=1024)
        for number, row in enumerate((row for batch in batches for row in batch.to_pylist()), 1):
            if not all(map(is_blank, row.values())):
                yield FileRecord(f"{name}, row {number}", {key: _as_written(value) for key, value in row.items()})
    except (pyarrow.ArrowException, OSError) as error:
        raise DataError(f"{name}: not a readable Parquet file ({error})") from None


def _as_written(value: object) -> object:
    """Parquet gives every object in a column each key that any of them has."""
    if isinstance(value, dict):
        return {key: _as_written(item) for key, item in value.items() if item is not None}
    return list(map(_as_written, value)) if isinstance(value, list) else value
