"""From a text file's bytes to its text."""

import codecs
import logging
from pathlib import Path
from typing import TextIO

from knowsvc.errors import DataError

_log = logging.getLogger(__name__)

# It stands for bytes that are not valid, so that they spoil only their own row. No valid text holds it.
DAMAGED = "\udcff"
_MARK_DAMAGE = "knowsvc-damaged"
_SAMPLE_BYTES = 2**22

codecs.register_error(_MARK_DAMAGE, lambda error: (DAMAGED, getattr(error, "end", 0)))


def _encoding_of(path: Path) -> str:
    import chardet

    with path.open("rb") as file:
        sample = file.read(_SAMPLE_BYTES)
    era = chardet.EncodingEra.MODERN_WEB
    encoding = chardet.detect(sample, encoding_era=era, max_bytes=_SAMPLE_BYTES, compat_names=False)["encoding"]
    if encoding is None:
        raise DataError(f"{path}: not a text file, xlsx or Parquet; if it is text, give --encoding")
    if not encoding.startswith(("ascii", "utf")):
        _log.warning("%s is not UTF-8, and was read as %s. If that is wrong, give --encoding.", path, encoding)
    return "utf-8" if encoding == "ascii" else encoding


def open_text(path: Path, encoding: str | None) -> TextIO:
    """Every line ends with "\\n"."""
    try:
        return path.open(encoding=encoding or _encoding_of(path), errors=_MARK_DAMAGE)
    except LookupError:
        raise DataError(f"--encoding: {encoding!r} is not a text encoding; try utf-8 or cp1252") from None


def whole_text(name: str, file: TextIO) -> str:
    text = file.read().lstrip("\ufeff")
    if DAMAGED in text:
        line = text.count("\n", 0, text.index(DAMAGED)) + 1
        raise DataError(f"{name}, line {line}: {damage_in(file)}")
    return text


def read_text(path: Path, encoding: str | None) -> str:
    with open_text(path, encoding) as file:
        return whole_text(str(path), file)


def damage_in(file: TextIO) -> str:
    return f"the text is not valid {file.encoding}; save it as UTF-8, or give --encoding"
