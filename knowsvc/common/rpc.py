"""Calls between the processes of one server, over Unix sockets in a folder that only its user can enter."""

import asyncio
import logging
import pickle
import struct
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import Any

from knowsvc.errors import EngineError, KnowsvcError

logger = logging.getLogger(__name__)

Methods = Mapping[str, Callable[..., Awaitable[object]]]
_Connection = tuple[asyncio.StreamReader, asyncio.StreamWriter]
_SIZE = struct.Struct("!Q")
# As many calls as a server has requests may connect at once.
BACKLOG = 4096


class Peer:
    """Another process. A connection carries one call at a time, and is kept for the next."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._idle: list[_Connection] = []

    async def call(self, method: str, *arguments: object) -> Any:
        """The other's `KnowsvcError` is raised here. Cancelling the call cancels the other's work."""
        try:
            reader, writer = await self._connection()
            try:
                _write(writer, (method, arguments))
                error, result = await _read(reader)
            except BaseException:
                writer.close()
                raise
        except (OSError, EOFError) as cause:
            raise EngineError(f"The server's process at {self.path.name} does not answer", status=503) from cause
        self._idle.append((reader, writer))
        if error:
            raise error
        return result

    def close(self) -> None:
        while self._idle:
            self._idle.pop()[1].close()

    async def _connection(self) -> _Connection:
        while self._idle:
            reader, writer = self._idle.pop()
            if not reader.at_eof():
                return reader, writer
            writer.close()
        return await asyncio.open_unix_connection(self.path)


async def answer(methods: Methods, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """Serve one connection until the caller closes it."""

    async def work(method: str, arguments: tuple[object, ...]) -> None:
        try:
            _write(writer, (None, await methods[method](*arguments)))
        except KnowsvcError as error:
            _write(writer, (error, None))
        except Exception:
            logger.exception("The call %s failed", method)
            _write(writer, (EngineError("The server failed. Its log has the cause"), None))

    working = None
    try:
        while True:
            working = asyncio.create_task(work(*await _read(reader)))
    except (OSError, EOFError):
        pass
    finally:
        if working:
            working.cancel()
        writer.close()


def _write(writer: asyncio.StreamWriter, message: object) -> None:
    data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    writer.write(_SIZE.pack(len(data)) + data)


async def _read(reader: asyncio.StreamReader) -> Any:
    (size,) = _SIZE.unpack(await reader.readexactly(_SIZE.size))
    return pickle.loads(await reader.readexactly(size))
