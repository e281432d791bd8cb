"""The folder in which a server's processes meet. Only their user can enter it."""

import functools
import os
import tempfile
from pathlib import Path

from knowsvc.errors import EngineError

_VARIABLE = "_KNOWSVC_SERVER_FOLDER"


def make_for_children() -> None:
    """Call it in the process that will start the API processes. The folder goes when that ends."""
    os.environ[_VARIABLE] = _own().name


def folder(api_processes: int) -> Path:
    if api_processes == 1:
        return Path(_own().name)
    if _VARIABLE not in os.environ:
        raise EngineError("Several API processes must be started by `knowsvc serve` or `vllm serve`")
    return Path(os.environ[_VARIABLE])


@functools.cache
def _own() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="knowsvc-")
