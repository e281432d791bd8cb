"""The encoders in a process of their own, which all of a server's API processes call.

An encoder's Python code holds the interpreter for milliseconds at a time, and an API process's streams would wait.
"""

import asyncio
import logging
import os
import socket
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from knowsvc.common import rpc
from knowsvc.engines.encoders import Encoders, Pair, Rows, reporting_reader

logger = logging.getLogger(__name__)

_RESTART_SECONDS = 1


class SharedEncoders(Encoders):
    def __init__(self, process: rpc.Peer, encoder: str, reader: str | None, device: str) -> None:
        self.reader = reader
        self._process = process
        self._models = (encoder, reader, device)

    async def describe(self, texts: Sequence[str]) -> Rows:
        return await self._call("describe", texts)

    async def embed(self, texts: Sequence[str]) -> Rows:
        return await self._call("embed", texts)

    async def read(self, pairs: Sequence[Pair]) -> Rows:
        with reporting_reader():
            return await self._call("read", pairs)

    async def _call(self, method: str, items: Sequence[object]) -> Rows:
        rows: Rows = await self._process.call(method, self._models, list(items))
        return rows


class EncoderProcess:
    """The process that answers at `path`. Calls wait while it starts, and it ends after the last of its callers."""

    def __init__(self, path: Path) -> None:
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(str(path))
        self._listener.listen(rpc.BACKLOG)
        self.process = self._start()

    async def keep_running(self) -> None:
        """Start it again whenever it dies, until this is cancelled."""
        while True:
            await asyncio.sleep(_RESTART_SECONDS)
            if (status := self.process.poll()) is not None:
                logger.error("The encoders' process ended with the status %s, and is started again", status)
                self.release()
                self.process = self._start()

    def release(self) -> None:
        """Let it end once its callers have left. The system does the same when this process ends."""
        assert self.process.stdin
        self.process.stdin.close()

    def _start(self) -> "subprocess.Popen[bytes]":
        descriptor = self._listener.fileno()
        command = [sys.executable, "-m", "knowsvc.engines.encoder_process", str(descriptor)]
        # Its callers keep the metrics.
        environment = {name: value for name, value in os.environ.items() if name != "PROMETHEUS_MULTIPROC_DIR"}
        return subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[descriptor], env=environment)
