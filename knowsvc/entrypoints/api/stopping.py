"""Learn at once that the server is told to stop. An app hears of it only after its last request has ended."""

import asyncio
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType


@contextmanager
def when_told_to_stop(callback: Callable[[], None]) -> Iterator[None]:
    """Run `callback` on the event loop at SIGTERM or SIGINT. uvicorn's or vLLM's own handler still runs."""
    loop = asyncio.get_running_loop()
    numbers = (signal.SIGTERM, signal.SIGINT) if threading.current_thread() is threading.main_thread() else ()
    servers_own = {int(number): own for number in numbers if callable(own := signal.getsignal(number))}

    def handle(number: int, frame: FrameType | None) -> None:
        loop.call_soon_threadsafe(callback)
        servers_own[number](number, frame)

    for number in servers_own:
        signal.signal(number, handle)
    try:
        yield
    finally:
        for number, own in servers_own.items():
            signal.signal(number, own)
