"""The libraries that only an extra installs."""

import importlib.util

from knowsvc.errors import KnowsvcError


def is_installed(library: str) -> bool:
    return importlib.util.find_spec(library.lower()) is not None


def require(library: str, extra: str) -> None:
    if not is_installed(library):
        how = f'install knowsvc with its extra, as in pip install ".[{extra}]"'
        raise KnowsvcError(f"{library} is not installed: {how}")
