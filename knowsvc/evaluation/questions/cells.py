"""One value of a row, however its file stored it. A `ValueError` here completes "'column' ..."."""

import ast
import json
import math
import re
import warnings
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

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
_STRING = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\"""")
_NUMPY_STRINGS = re.compile(rf"\[(?:\s*+(?:{_STRING.pattern}))++\s*+\]")
_MANGLED = re.compile(r"#(?:N/[ABD]|NV|[¡¿]?[A-Z/0]+[!?]|#{3,})|(?P<short>-?\d(?:[.,]\d{1,5})?E\+\d\d)")
# Where retrieval libraries and HotpotQA keep a passage's text.
_PASSAGE_KEYS = ("text", "page_content", "content", "sentences")


class Numeral(str):
    """A JSON number with a point or an exponent, as it was written: 3.10 is another answer than 3.1."""


@dataclass(frozen=True, slots=True)
class Unreadable:
    """A spreadsheet cell with no clear text. It is an error only in a column that is used."""

    cause: str
    stored: str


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
        case dict() if value:
            raise ValueError(f"must be text, not an object: give the flag a path, as in COLUMN.{next(iter(value))}")
    raise ValueError(f"must be text, not {type(value).__name__}")


def verbatim(value: object) -> str:
    """Text whose spaces matter, because it will be scored token by token."""
    return value if isinstance(value, str) else text(value)


def passages(value: object) -> str:
    """One passage or a list of them, as one text."""
    if isinstance(value, str) and is_list(value):
        with suppress(ValueError):  # a list of records, say, is itself the passage
            if isinstance(items := structure(value), list) and not any(isinstance(item, int) for item in items):
                return _joined(items)
    return _joined(value)


def _joined(value: object) -> str:
    if isinstance(value, dict):
        value = next((value[key] for key in _PASSAGE_KEYS if key in value), value)
    if isinstance(value, list):
        return "\n\n".join(_joined(item) for item in value if not is_blank(item))
    return text(value)


def boolean(value: object) -> bool:
    try:
        return _BOOLEANS[text(value).casefold()]
    except KeyError:
        raise ValueError(f"must be true or false (or yes or no, 1 or 0), not {value!r}") from None


def language(value: object) -> str | None:
    """The language without its region or script: `zh_cn` and `Chinese` are `zh`."""
    name = normalise(text(value)).partition(" ")[0]
    return _LANGUAGES.get(name, name) or None


def aliases(value: object, separator: str | None = None) -> tuple[str, ...]:
    """A list, or a cell that holds one as JSON or with a separator, by default `|`, between its items."""
    if isinstance(value, str):
        value = _aliases_in(value, separator)
    if isinstance(value, dict) and isinstance(value.get("text"), list):  # SQuAD, on the Hugging Face hub
        value = value["text"]
    elif isinstance(value, dict) and isinstance(value.get("aliases"), list):  # TriviaQA
        value = [value.get("value"), *value["aliases"]]
    items = value if isinstance(value, list) else [value]
    if isinstance(value, list):  # SQuAD's own files give each answer its offset
        items = [item.get("text", item) if isinstance(item, dict) else item for item in items]
    found = dict.fromkeys(text(item) for item in items if not is_blank(item))
    if items and not found:
        raise ValueError("lists only blank answers; write [] if the question is unanswerable")
    return tuple(found)


def refuse_mangled(cell: str) -> None:
    """A spreadsheet saves as CSV what it shows, also where that is an error or only a long number's start."""
    if mangled := _MANGLED.fullmatch(cell.strip()):
        cause = "a number that a spreadsheet shortened" if mangled["short"] else "a spreadsheet's error"
        raise ValueError(f'holds {mangled[0]}, {cause}; mend the cell, or write ["{mangled[0]}"] if that is meant')


def split(cell: str) -> list[str]:
    items = cell.split("|")
    if any(map(is_blank, items)):
        raise ValueError('has a | with nothing on one side; if it is part of the answer, write ["a || b"]')
    return items


def is_structured(value: object) -> bool:
    """Whether it is a list or an object, or a cell that starts like one."""
    return value.lstrip().startswith(("[", "{")) if isinstance(value, str) else isinstance(value, list | dict)


def is_list(cell: str) -> bool:
    """Whether the cell holds a list. One that only starts like it, as "[1] Smith" does, is text."""
    with suppress(ValueError):
        return cell.lstrip().startswith("[") and isinstance(structure(cell), list)
    return False


def structure(value: object) -> object:
    """The list or object in a cell, whether JSON, pandas or NumPy wrote it. Any other value stays as it is."""
    if not isinstance(value, str):
        return value
    cell = value.replace("\xa0", " ").strip()
    with suppress(ValueError, RecursionError):
        return json.loads(cell, parse_float=Numeral)
    if _NUMPY_STRINGS.fullmatch(cell):
        cell = f"[{','.join(_STRING.findall(cell))}]"
    with (
        suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError),
        warnings.catch_warnings(action="ignore"),  # about backslashes in the text
    ):
        return ast.literal_eval(_WithoutArrays().visit(ast.parse(cell, mode="eval")))
    raise _invalid(cell)


class _WithoutArrays(ast.NodeTransformer):
    """A rewriter of `array([1], dtype=int32)`, which is how NumPy prints a list inside an object, as `[1]`."""

    def visit_Call(self, node: ast.Call) -> ast.AST:
        is_array = isinstance(node.func, ast.Name) and node.func.id == "array" and node.args
        return self.generic_visit(node.args[0]) if is_array else node


def _aliases_in(cell: str, separator: str | None) -> object:
    if cell.lstrip().startswith("["):
        with suppress(ValueError, RecursionError):
            return json.loads(cell, parse_float=Numeral)
        if _ADJACENT_STRINGS.search(cell):
            raise _invalid(cell)
        return structure(cell)
    if is_structured(cell):
        with suppress(ValueError):
            if isinstance(found := structure(cell), dict) and found.keys() & {"answer_start", "aliases"}:
                return found
    return cell.split(separator) if separator else split(cell)


def _invalid(cell: str) -> ValueError:
    kind = "object" if cell.startswith("{") else "list"
    return ValueError(f"is not a valid JSON {kind} (straight quotes, commas between items): {cell[:60]}")
