"""Open an engine by its name: `engines/NAME/engine.py` has `opened`. vLLM's is made by vLLM, which hosts us."""

from contextlib import AbstractAsyncContextManager
from importlib import import_module

from knowsvc.engines.base import Engine
from knowsvc.settings import Settings


def open_engine(name: str, settings: Settings) -> AbstractAsyncContextManager[Engine]:
    opening: AbstractAsyncContextManager[Engine] = import_module(f"knowsvc.engines.{name}.engine").opened(settings)
    return opening
