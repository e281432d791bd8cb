"""From a text file's bytes to its text."""

import logging

from knowsvc.errors import DataError

_log = logging.getLogger(__name__)


def decode(name: str, data: bytes, encoding: str | None) -> str:
    """The text, with no byte-order mark and with every line ending as "\\n"."""
    import chardet

    if not encoding:
        era = chardet.EncodingEra.MODERN_WEB
        encoding = chardet.detect(data, encoding_era=era, max_bytes=len(data) + 1, compat_names=False)["encoding"]
        if encoding is None:
            raise DataError(f"{name}: not a text file, xlsx or Parquet; if it is text, give --encoding")
        if not encoding.startswith(("ascii", "utf")):
            _log.warning("%s is not UTF-8, and was read as %s. If that is wrong, give --encoding.", name, encoding)
    try:
        text = data.decode(encoding)
    except LookupError:
        raise DataError(f"--encoding: {encoding!r} is not a text encoding; try utf-8 or cp1252") from None
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        raise DataError(
            f"{name}, line {line}: the text is not valid {encoding}; save it as UTF-8, or give --encoding"
        ) from None
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
