"""One value of a row, however its file stored it. A `ValueError` here completes "'column' ..."."""

import ast
import json
import math
import re
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Any

from knowsvc.text.words import normalise

_BOOLEANS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0", "correct", "right", "pass", "✓", "✔", "✅"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0", "incorrect", "wrong", "fail", "✗", "❌"), False),
    # What spreadsheets write in other languages.
    **dict.fromkeys(("verdadero", "sí", "si", "wahr", "ja", "vrai", "oui", "是", "예"), True),
    **dict.fromkeys(("falso", "falsch", "nein", "faux", "non", "否", "아니요", "아니오"), False),
}
_LANGUAGES = {
    **dict.fromkeys(("english", "eng"), "en"),
    **dict.fromkeys(("spanish", "espanol", "spa"), "es"),
    **dict.fromkeys(("chinese", "中文", "zho"), "zh"),
    **dict.fromkeys(("korean", "한국어", "kor"), "ko"),
}
# NumPy prints ['a' 'b'], which Python would read as ['ab'].
_ADJACENT_STRINGS = re.compile(r"""['"]\s+['"]""")


@dataclass(frozen=True, slots=True)
class Unreadable:
    """A spreadsheet cell with no clear text. It is an error only in a column that is used."""

    cause: str


def is_blank(value: object) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return value is None or (isinstance(value, float) and math.isnan(value))


def text(value: object) -> str:
    """The value as a person would write it: a year stored as 1989.0 is "1989"."""
    match value:
        case str():
            return value.replace("\xa0", " ").strip()  # text pasted from the web brings no-break spaces
        case bool():
            return str(value).lower()
        case float():
            return format(Decimal(f"{value:.15g}"), "f")
        case int() | Decimal() | date():
            return str(value).removesuffix(" 00:00:00")
        case Unreadable(cause):
            raise ValueError(cause)
    raise ValueError(f"must be text, not {type(value).__name__}")


def verbatim(value: object) -> str:
    """Text whose spaces matter, because it will be scored token by token."""
    return value if isinstance(value, str) else text(value)


def passages(value: object) -> str:
    return "\n\n".join(map(text, value)) if isinstance(value, list) else text(value)


def boolean(value: object) -> bool:
    try:
        return _BOOLEANS[text(value).casefold()]
    except KeyError:
        raise ValueError(f"must be true or false (or yes or no, 1 or 0), not {value!r}") from None


def language(value: object) -> str | None:
    """The language without its region or script: `zh_cn` and `Chinese` are `zh`."""
    name = normalise(text(value)).partition(" ")[0]
    return _LANGUAGES.get(name, name) or None


def aliases(value: object) -> tuple[str, ...]:
    """A list, or a cell that holds one as JSON or with `|` between its items."""
    if isinstance(value, str):
        value = _list(value) if value.lstrip().startswith("[") else _split(value)
    items = value if isinstance(value, list) else [value]
    found = dict.fromkeys(text(item) for item in items if not is_blank(item))
    if items and not found:
        raise ValueError("lists only blank answers; write [] if the question is unanswerable")
    return tuple(found)


def conversation(value: object) -> tuple[dict[str, Any], ...]:
    """Chat messages up to the reply, as a list or as JSON in a cell."""
    messages = _list(value) if isinstance(value, str) else value
    if not isinstance(messages, list) or not all(isinstance(m, dict) and m.get("role") for m in messages):
        raise ValueError('must be a list of objects, each with a "role" and a "content"')
    if not last_question(tuple(messages)):
        raise ValueError("has no last user message with text")
    if messages[-1]["role"] == "assistant":
        raise ValueError("ends with the assistant's reply; move that to 'response'")
    # Parquet gives every message each key that any of them has.
    return tuple({k: v for k, v in m.items() if v is not None or k == "content"} for m in messages)


def last_question(messages: tuple[dict[str, Any], ...]) -> str:
    content = next((m.get("content") for m in reversed(messages) if m["role"] == "user"), None)
    if isinstance(content, list):
        content = "\n".join(text(p["text"]) for p in content if isinstance(p, dict) and p.get("text"))
    return content.strip() if isinstance(content, str) else ""


def _split(cell: str) -> list[str]:
    items = cell.split("|")
    if any(map(is_blank, items)):
        raise ValueError('has a | with nothing on one side; if it is part of the answer, write ["a || b"]')
    return items


def _list(cell: str) -> object:
    try:
        return json.loads(cell, parse_float=str)
    except (ValueError, RecursionError):
        pass
    try:  # pandas saves a list in Python's own notation
        if not _ADJACENT_STRINGS.search(cell):
            return ast.literal_eval(cell.strip())
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        pass
    raise ValueError(f"is not a valid JSON list (straight quotes, commas between items): {cell[:60]}")
