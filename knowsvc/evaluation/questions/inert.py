"""Cells that stay text in a spreadsheet, and that are read here as what they were.

A spreadsheet that splits at semicolons or tabs ignores the quotes of a file with commas. So for it a cell may also
start after any semicolon, tab or line break.
"""

import json
import re

_SIGNS = "-=+@"
# A spreadsheet runs a cell that starts like this, unless a quote comes first.
_FORMULA = re.compile(rf"'*\s*[{_SIGNS}]")
_AFTER_A_SPLIT = re.compile(rf'([;\t\n][\s"]*+)([{_SIGNS}])?')
# The word joiner is invisible, and unlike a quote it stands before a sign in nobody else's file.
_GUARD = "\N{WORD JOINER}"
# Reading a file turns each line ending into a line feed.
_RETURN = "\N{SYMBOL FOR CARRIAGE RETURN}"
_GUARDED = re.compile(f"{_GUARD}([{_SIGNS}{_GUARD}{_RETURN}])")
# These stand only inside JSON's strings. Reading takes a no-break space for a space.
_JSON_ESCAPES = {ord(character): f"\\u{ord(character):04x}" for character in (";", "\N{NO-BREAK SPACE}", _GUARD)}


def to_cell(value: object) -> str:
    """Text as it is, with its guards, and anything else as JSON."""
    if not isinstance(value, str):
        return json.dumps(value, ensure_ascii=False).translate(_JSON_ESCAPES)
    text = value.replace(_GUARD, _GUARD * 2).replace("\r", _GUARD + _RETURN)
    text = _AFTER_A_SPLIT.sub(_guarded, text)
    return f"'{text}" if _FORMULA.match(text) else text


def from_cell(cell: str) -> str:
    if cell.startswith("'") and _FORMULA.match(cell):
        cell = cell[1:]
    return _GUARDED.sub(_unguarded, cell)


def _guarded(match: re.Match[str]) -> str:
    split, sign = match.groups()
    return f"{split}{_GUARD}{sign}" if sign else split


def _unguarded(match: re.Match[str]) -> str:
    return "\r" if match[1] == _RETURN else match[1]
