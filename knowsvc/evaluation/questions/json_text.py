"""JSON and JSONL: one object a line, an array of objects, or an object that wraps such an array."""

import json
import re
from collections.abc import Iterator

from knowsvc.errors import DataError
from knowsvc.evaluation.questions.cells import is_blank
from knowsvc.evaluation.questions.layout import what_is_missing
from knowsvc.evaluation.questions.question import Columns
from knowsvc.evaluation.questions.records import Record

_BETWEEN_VALUES = re.compile(r"(?:[\s,\ufeff]|//.*)*+")


def json_records(name: str, text: str, columns: Columns) -> Iterator[Record]:
    for line, value in _values(name, text):
        wrapped = _wrapped_rows(value, columns)
        for number, row in enumerate(wrapped or [value], 1):
            place = f"{name}, item {number}" if wrapped else f"{name}, line {line}"
            if not isinstance(row, dict):
                raise DataError(f'{place}: a row must be an object, like {{"question": ..., "answer": ...}}')
            if not all(map(is_blank, row.values())):
                yield Record(place, row, from_json=True)


def _values(name: str, text: str) -> Iterator[tuple[int, object]]:
    """Each top-level value with its line. An array is entered by hand, so that its items have lines too."""
    # A number stays as it was written, since 3.10 is another answer than 3.1. pandas writes a blank as NaN.
    decoder = json.JSONDecoder(parse_float=str, parse_constant=lambda _: None, object_pairs_hook=_object)
    start, end, line, in_array = 0, 0, 1, False
    while (following := _skip(text, end)) < len(text):
        line += text.count("\n", start, following)
        start = following
        if text[start] == ("]" if in_array else "["):
            in_array, end = not in_array, start + 1
            continue
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            at = f"line {error.lineno}, column {error.colno}"
            raise DataError(f"{name}, line {line}: not valid JSON ({error.msg}: {at})") from None
        except (ValueError, RecursionError) as error:
            raise DataError(f"{name}, line {line}: {error}") from None
        yield line, value
    if in_array:
        raise DataError(f"{name}, line {line}: the array never closes; is the file cut short?")


def _skip(text: str, position: int) -> int:
    gap = _BETWEEN_VALUES.match(text, position)
    return gap.end() if gap else position


def _object(pairs: list[tuple[str, object]]) -> dict[str, object]:
    found: dict[str, object] = {}
    for key, value in pairs:
        if found.setdefault(key, value) != value:
            raise ValueError(f"the key {key!r} has two different values")
    return found


def _wrapped_rows(value: object, columns: Columns) -> list[object] | None:
    """The rows of {"version": 1, "data": [...]}, whatever their key is called."""
    if not isinstance(value, dict) or what_is_missing(tuple(value), columns) is None:
        return None
    arrays = [
        item
        for key, item in value.items()
        if key != "messages" and isinstance(item, list) and item and isinstance(item[0], dict)
    ]
    return arrays[0] if len(arrays) == 1 else None
