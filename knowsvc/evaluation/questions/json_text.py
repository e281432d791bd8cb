"""JSON and JSONL: one object a line, an array of objects, or objects that wrap such arrays."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import TextIO

from knowsvc.errors import DataError
from knowsvc.evaluation.questions.cells import Numeral, is_blank
from knowsvc.evaluation.questions.chats import is_turn
from knowsvc.evaluation.questions.decoding import DAMAGED, damage_in, whole_text
from knowsvc.evaluation.questions.layout import what_is_missing
from knowsvc.evaluation.questions.question import Columns
from knowsvc.evaluation.questions.records import UNREAD, FileRecord

_BOM = "\ufeff"
_BETWEEN_VALUES = re.compile(r"[\s,]*+")
_NO_OBJECT = 'a row must be an object, like {"question": ..., "answer": ...}'


def json_records(name: str, file: TextIO, columns: Columns) -> Iterator[FileRecord]:
    """Lines are read one at a time. A document that spans lines is read whole."""
    first = next(filter(None, map(_stripped, file)), "")
    file.seek(0)
    if _opens_document(name, first):
        for number, value in _values(name, file):
            yield from _records(name, number, value, columns)
        return
    for number, line in enumerate(map(_stripped, file), 1):
        if line:
            yield from _line_records(name, number, line, file, columns)


def _stripped(line: str) -> str:
    return line.lstrip(_BOM).strip()


def _opens_document(name: str, line: str) -> bool:
    if line.startswith("[") or line == "{":
        return True
    with suppress(ValueError, RecursionError):
        json.loads(line)
        return False
    return not name.lower().endswith((".jsonl", ".ndjson"))


def _line_records(name: str, number: int, line: str, file: TextIO, columns: Columns) -> list[FileRecord]:
    try:
        if DAMAGED in line:
            raise ValueError(damage_in(file))
        return list(_records(name, number, _DECODER.decode(line), columns))
    except json.JSONDecodeError as error:
        problem = f"not valid JSON ({error.msg}: column {error.colno})"
    except (ValueError, RecursionError) as error:
        problem = str(error)
    return [FileRecord(f"{name}, line {number}", {UNREAD: line}, problem=problem)]


def _records(name: str, line: int, value: object, columns: Columns) -> Iterator[FileRecord]:
    for number, row in enumerate(_rows(value, columns), 1):
        place = f"{name}, line {line}" if row is value else f"{name}, item {number}"
        if not isinstance(row, dict):
            yield FileRecord(place, {UNREAD: row}, problem=_NO_OBJECT)
        elif not all(map(is_blank, row.values())):
            yield FileRecord(place, row, from_json=True)


def _values(name: str, file: TextIO) -> Iterator[tuple[int, object]]:
    """Each top-level value with its line. An array is entered by hand, so that its items have lines too."""
    text = whole_text(name, file)
    start, end, line, in_array = 0, 0, 1, False
    while (following := _skip(text, end)) < len(text):
        line += text.count("\n", start, following)
        start = following
        if text[start] == ("]" if in_array else "["):
            in_array, end = not in_array, start + 1
            continue
        try:
            value, end = _DECODER.raw_decode(text, start)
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


# pandas writes a blank as NaN.
_DECODER = json.JSONDecoder(parse_float=Numeral, parse_constant=lambda _: None, object_pairs_hook=_object)


def _rows(value: object, columns: Columns) -> Iterator[object]:
    """The rows inside {"version": 1, "data": [...]}, whatever the keys are called and however deep they lie."""
    if isinstance(value, dict) and isinstance(value.get("item"), dict) and not _is_row(value, columns):
        # OpenAI's evals have the columns there. A logged row keeps its own too.
        own = {key: each for key, each in value.items() if key != "item" or columns.logged}
        yield value["item"] | own
    elif isinstance(value, dict) and (inner := _wrapped(value, columns)):
        # SQuAD states a passage once, above its questions.
        shared = {"context": value["context"]} if "context" in value else {}
        for item in inner:
            yield from _rows(shared | item if isinstance(item, dict) else item, columns)
    else:
        yield value


def _wrapped(value: dict[str, object], columns: Columns) -> list[object] | None:
    arrays = {key: item for key, item in value.items() if isinstance(item, list) and item and isinstance(item[0], dict)}
    if len(arrays) != 1:
        return None
    ((key, items),) = arrays.items()
    if _is_row(value, columns):
        # {"conversations": [...]} is one chat if its items are turns, and a wrapper if they are rows.
        return items if _is_row({key: items}, columns) and not is_turn(items[0]) and key != "messages" else None
    if is_turn(items[0]) or (columns.logged and not _is_row(items[0], columns)):
        return None
    return items


def _is_row(value: dict[str, object], columns: Columns) -> bool:
    return what_is_missing(tuple(value), columns) is None
