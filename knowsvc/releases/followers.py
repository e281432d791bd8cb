"""A server's further API processes. They share the first one's engine, so they swap when it does, and never alone."""

import asyncio
from collections.abc import Awaitable

from knowsvc.common.rpc import Peer


class Followers:
    """Those that have joined. Each answers the calls of `Releases.following`."""

    def __init__(self, *peers: Peer) -> None:
        self.peers = list(peers)

    async def call(self, method: str, *arguments: object) -> None:
        await all_of(*(peer.call(method, *arguments) for peer in self.peers))


async def all_of(*works: Awaitable[object]) -> None:
    """Wait for every one, even after a failure, and then raise the first failure."""
    for result in await asyncio.gather(*works, return_exceptions=True):
        if isinstance(result, BaseException):
            raise result
