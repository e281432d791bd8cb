"""A row's options, and which of them its answer names."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from string import ascii_uppercase

from knowsvc.evaluation.questions import cells
from knowsvc.evaluation.questions.shapes import Notation

Options = tuple[str, ...]

_LETTER = re.compile(r"\(?([A-Za-z])(?:[.):]\s*(.*))?", re.DOTALL)
_WHOLE = re.compile(r"(\d{1,6})(?:\.0+)?")


def read_options(value: object) -> tuple[Options, Options]:
    """The options' texts, and their labels where the row gives those, as ARC does."""
    found = cells.structure(value) if cells.is_structured(value) else cells.split(cells.text(value))
    labels: object = []
    if isinstance(found, dict) and "text" in found:
        labels = found.get("label", [])
        found = found["text"]
    elif isinstance(found, dict):
        labels = list(found)
        found = list(found.values())
    elif isinstance(found, list) and all(isinstance(item, dict) for item in found):
        labels = [item["label"] for item in found if "label" in item]
        found = [item.get("text") for item in found]
    if not isinstance(found, list) or not isinstance(labels, list) or len(labels) not in (0, len(found)):
        raise ValueError("must be a list of the options' texts")
    texts = tuple("" if cells.is_blank(item) else cells.text(item) for item in found)
    marks = [_LETTER.fullmatch(text) for text in texts]
    if all(mark and mark[2] and mark[1] == letter for mark, letter in zip(marks, ascii_uppercase, strict=False)):
        texts = tuple(mark[2] for mark in marks if mark)  # the prompt gives them their letters again
    return texts, tuple(map(cells.text, labels))


def _by_text(answer: str, options: Options) -> str | None:
    if answer in options:
        return answer
    return next((option for option in options if option.casefold() == answer.casefold()), None)


def _by_letter(answer: str, options: Options) -> str | None:
    mark = _LETTER.fullmatch(answer)
    option = _at(ascii_uppercase.index(mark[1].upper()), options) if mark else None
    return option if mark and mark[2] in (None, "", option) else None


def _by_position(first: int, answer: str, options: Options) -> str | None:
    whole = _WHOLE.fullmatch(answer)
    return _at(int(whole[1]) - first, options) if whole else None


def _at(index: int, options: Options) -> str | None:
    return options[index] if 0 <= index < len(options) else None


_READERS: dict[Notation, Callable[[str, Options], str | None]] = {
    "text": _by_text,
    "letter": _by_letter,
    "index": partial(_by_position, 0),
    "number": partial(_by_position, 1),
}
MEANINGS: dict[Notation, str] = {
    "text": "the option's text",
    "letter": "the option's letter",
    "index": "a position counted from 0",
    "number": "a position counted from 1",
}


def named_option(answer: str, options: Options, notation: Notation | None) -> str | None:
    """The option that the answer names. With no notation, it may be a text or a letter."""
    if notation:
        return _READERS[notation](answer, options)
    return _by_text(answer, options) or _by_letter(answer, options)


def notations(rows: Sequence[tuple[str, Options]]) -> list[Notation]:
    """The notations that fit every answer. Of those that name the same options, only the first is kept."""
    readings: dict[tuple[str | None, ...], Notation] = {}
    for notation, read in _READERS.items():
        if None not in (reading := tuple(read(answer, options) for answer, options in rows)):
            readings.setdefault(reading, notation)
    return list(readings.values())
