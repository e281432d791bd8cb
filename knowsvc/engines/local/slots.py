"""Which cache slot holds which token. Jobs that start with the same tokens share their slots."""

import heapq
from dataclasses import dataclass


@dataclass(eq=False, slots=True)
class Node:
    key: tuple[object, int]
    slot: int
    users: int = 0


class SlotTree:
    """A trie of cached tokens. A node lives as long as some path holds it."""

    def __init__(self, capacity: int) -> None:
        self._nodes: dict[tuple[object, int], Node] = {}
        # Lowest first, so that the memory of slots that were never needed is never touched.
        self._free = list(range(capacity))

    @property
    def free(self) -> int:
        return len(self._free)

    def follow(self, namespace: object, path: list[Node], tokens: list[int], end: int) -> None:
        """Extend `path` towards `end`, as far as its tokens are cached already."""
        while len(path) < end and (node := self._nodes.get(_next_key(namespace, path, tokens))):
            node.users += 1
            path.append(node)

    def extend(self, namespace: object, path: list[Node], tokens: list[int], end: int) -> None:
        """Extend `path` to `end`, with new slots that the caller must fill."""
        while len(path) < end:
            key = _next_key(namespace, path, tokens)
            if key not in self._nodes:
                self._nodes[key] = Node(key, heapq.heappop(self._free))
            self.follow(namespace, path, tokens, len(path) + 1)

    def release(self, path: list[Node], keep: int = 0) -> None:
        while len(path) > keep:
            node = path.pop()
            node.users -= 1
            if not node.users:
                del self._nodes[node.key]
                heapq.heappush(self._free, node.slot)


def _next_key(namespace: object, path: list[Node], tokens: list[int]) -> tuple[object, int]:
    return path[-1] if path else namespace, tokens[len(path)]
