"""The program that `EncoderProcess` runs. Its argument is the descriptor of a socket that listens."""

import asyncio
import logging
import signal
import socket
import sys
from collections.abc import Sequence

from knowsvc.common import rpc
from knowsvc.common.logs import log_as_json
from knowsvc.engines.encoders import Pair, Rows
from knowsvc.engines.loaded_encoders import LoadedEncoders
from knowsvc.settings import Settings

# The encoder, the reader and their device.
_Models = tuple[str, str | None, str]


async def describe(models: _Models, texts: Sequence[str]) -> Rows:
    return await LoadedEncoders(*models).describe(texts)


async def embed(models: _Models, texts: Sequence[str]) -> Rows:
    return await LoadedEncoders(*models).embed(texts)


async def read(models: _Models, pairs: Sequence[Pair]) -> Rows:
    return await LoadedEncoders(*models).read(pairs)


async def serve(listener: socket.socket) -> None:
    """Serve until the input ends, and then for as long as any caller is connected."""
    methods: rpc.Methods = {"describe": describe, "embed": embed, "read": read}
    connections: set[asyncio.Task[None]] = set()

    def connected(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connections.add(connection := asyncio.create_task(rpc.answer(methods, reader, writer)))
        connection.add_done_callback(connections.discard)

    async with await asyncio.start_unix_server(connected, sock=listener, backlog=rpc.BACKLOG):
        await asyncio.to_thread(sys.stdin.buffer.read)
        while connections:
            await asyncio.wait(connections)


if __name__ == "__main__":
    # A signal to the whole server must not end this before the last requests have their verdicts.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.SIG_IGN)
    if Settings.load().log_format == "json":
        log_as_json(logging.getLogger())
    asyncio.run(serve(socket.socket(fileno=int(sys.argv[1]))))
