"""Read a text as normalised words, in any script."""

import re
import unicodedata
from functools import lru_cache

# A start and an end, in code points.
Span = tuple[int, int]

HAN = "\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
HANGUL = "\uac00-\ud7a3"

# Korean attaches particles to numbers and foreign names, so a change of script also ends a word.
_WORD = re.compile(f"[{HAN}]|[{HANGUL}]+|[^ {HAN}{HANGUL}]+")
# Latin letters whose accent Unicode does not separate from them.
_FUSED = {"æ": "ae", "œ": "oe", "ø": "o", "đ": "d", "ð": "d", "ħ": "h", "ı": "i", "ł": "l", "þ": "th"}


def normalise(text: str) -> str:
    """The text without case, Latin accents or punctuation, and with one space between words."""
    if text.isascii():
        return " ".join(text.lower().translate(_FOLDED_ASCII).split())
    folded = "".join(map(_fold, unicodedata.normalize("NFKC", text).casefold()))
    return " ".join(unicodedata.normalize("NFC", folded).split())


def words(text: str) -> list[str]:
    """The normalised words. Chinese has no spaces, so each Han character counts as one."""
    return _WORD.findall(normalise(text))


@lru_cache(maxsize=16384)
def _fold(char: str) -> str:
    if "\u0300" <= char <= "\u036f" or "\ufe00" <= char <= "\ufe0f":  # a loose accent, an emoji's style
        return ""
    if char == "ʼ" or unicodedata.category(char)[0] not in "LMN":
        return " "
    if not unicodedata.name(char, "").startswith("LATIN"):
        return char
    base = unicodedata.normalize("NFD", char)[0]
    return _FUSED.get(base, base)


_FOLDED_ASCII = "".join(_fold(chr(code)) for code in range(128))
