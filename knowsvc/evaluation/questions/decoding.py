"""From a text file's bytes to its text."""

import codecs
import logging
import re

from knowsvc.errors import DataError

_log = logging.getLogger(__name__)

# UTF-32's marks come first, since one of them begins with UTF-16's.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
# What spreadsheets save "CSV" in, on Western systems and on others.
_WESTERN = ("cp1252", "mac_roman")
_OTHER_SCRIPTS = ["cp949", "gb18030", "cp932", "cp950", "cp1251"]
# Signs of the wrong code page: a rare symbol, a capital or a currency sign inside a word, a run of accents.
_NOT_WESTERN = re.compile(
    r"[^\0-\x7fÀ-ÿœ‘’“”„–—…•€£¥¢°±²³µ·½¼¾¿¡«»ªº©®™§\xa0]|[a-z][À-ÖØ-Þ]|[£¥³][a-zß-ÿ]|[^\0-\x7f]{4}"
)
_OTHER_SCRIPT = re.compile(rb"[\x80-\xff]{4}")


def decode(name: str, data: bytes, encoding: str | None) -> str:
    """The text, with no byte-order mark and with every line ending as "\\n"."""
    encoding = encoding or _detect(name, data)
    try:
        text = data.decode(encoding)
    except LookupError:
        raise DataError(f"--encoding: {encoding!r} is not a text encoding; try utf-8 or cp1252") from None
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        raise DataError(
            f"{name}, line {line}: the text is not valid {encoding}; save it as UTF-8, or give --encoding"
        ) from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise DataError(f"{name}, line {line}: a NUL byte; is this JSONL, JSON, CSV, TSV, xlsx or Parquet?")
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _detect(name: str, data: bytes) -> str:
    for mark, encoding in _MARKS.items():
        if data.startswith(mark):
            return encoding
    if data[:2].count(0) == 1:
        return "utf-16-le" if data[0] else "utf-16-be"
    if b"\0" in data:
        return "latin-1"  # anything decodes as this, and is then refused for its NUL
    if _mostly_utf8(data):
        return "utf-8"
    encoding = _guess_legacy(name, data)
    _log.warning("%s is not UTF-8, and was read as %s. If that is wrong, give --encoding.", name, encoding)
    return encoding


def _mostly_utf8(data: bytes) -> bool:
    """A few bad bytes in UTF-8 are damage to report: another encoding would garble all the rest."""
    text = data.decode("utf-8", "ignore")
    bad = len(data) - len(text.encode())
    return bad <= len(text) - len(text.encode("ascii", "ignore"))


def _guess_legacy(name: str, data: bytes) -> str:
    from charset_normalizer import from_bytes

    # A few accents fit every code page, and charset-normalizer then picks among them at random.
    for encoding in _WESTERN:
        if not _NOT_WESTERN.search(data.decode(encoding, "replace")):
            return encoding
    lines = data.splitlines()
    telling = b"\n".join(filter(_OTHER_SCRIPT.search, lines))
    matches = list(from_bytes(telling, cp_isolation=_OTHER_SCRIPTS, enable_fallback=False)) if telling else []
    if matches and all(matches[0] < other for other in matches[1:]):
        return str(matches[0].encoding)
    number = next(number for number, line in enumerate(lines, 1) if not line.isascii())
    raise DataError(
        f"{name}, line {number}: the text is not UTF-8, and could be in several encodings; "
        "save it as UTF-8, or give --encoding (such as cp1252, gb18030 or cp949)"
    )
