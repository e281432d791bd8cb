"""Keep work that grows with its input from holding up the event loop, and so every other request."""

import asyncio
import contextvars
import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from typing import Any, TypeVar

_T = TypeVar("_T")

# In characters. Work on less than this is done sooner than a thread could be given it.
SHORT = 4000
_LONG = 100_000
# Long texts take turns in a thread of their own, so they keep neither shorter ones nor an engine's threads waiting.
_FOR_MEDIUM = ThreadPoolExecutor(2, thread_name_prefix="knowsvc-text")
_FOR_LONG = ThreadPoolExecutor(1, thread_name_prefix="knowsvc-long-text")


async def off_the_loop(size: int, work: Callable[..., _T], *arguments: object) -> _T:
    """Run `work`, whose input has about `size` characters. Unless that is short, it runs in a thread."""
    if size <= SHORT:
        return work(*arguments)
    threads = _FOR_MEDIUM if size <= _LONG else _FOR_LONG
    return await asyncio.wrap_future(threads.submit(contextvars.copy_context().run, work, *arguments))


def size_of(*values: object) -> int:
    """About how many characters these JSON values hold. It stops counting once they are known to be long."""
    size, waiting = 0, list(values)
    while waiting and size <= _LONG:
        if isinstance(value := waiting.pop(), str):
            size += len(value)
        elif isinstance(value, dict | list):
            size += 8 * len(value)
            waiting += value.values() if isinstance(value, dict) else value
    return size


class cached_property(functools.cached_property[_T]):
    """The standard one without Python 3.11's lock, which all instances share.

    With that lock, a thread that reads a long text would stop the event loop from reading a short one.
    """

    def __init__(self, function: Callable[[Any], _T]) -> None:
        super().__init__(function)
        self.lock = nullcontext()
