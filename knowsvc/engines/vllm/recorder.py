"""Read hidden states out of each step, and keep them until they are fetched. This runs in vLLM's worker."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import torch

from knowsvc.engines.vllm.transfers import Downloads, to_device

_MOST_BYTES = 2**30
# A recording counts as this much before its first row, so that empty ones cannot pile up either.
_OWN_BYTES = 1024
_FLOAT_BYTES = 4

# The name under which a request's states are fetched, and the index of one of its choices.
Key = tuple[str, int]
# A request's id, its first position in a step, and its number of tokens there.
Span = tuple[str, int, int]


@dataclass(eq=False, slots=True)
class _Recording:
    """The rows of one choice, for each position from `first` on."""

    key: Key
    readout: str
    prompt_end: int
    first: int
    # The first position that no step has given yet.
    next: int
    row_bytes: int
    rows: bytearray = field(default_factory=bytearray)
    dropped: bool = False


# A recording, and the rows and columns of a step's result that are its own.
_Part = tuple[_Recording, tuple[slice, slice]]


class _Selection(NamedTuple):
    """The tokens of a step whose states are read."""

    rows: list[int]
    parts: list[_Part]


class StateRecorder:
    """The states of the requests that asked for them. No method waits for the device."""

    def __init__(self, features: int, device: torch.device, most_bytes: int = _MOST_BYTES) -> None:
        """`features` is the number of depths times the width of a state."""
        self._features = features
        self._device = device
        self._room = most_bytes
        self._weights: dict[str, torch.Tensor | None] = {}
        # The weights of all readouts side by side, so that one product serves them all.
        self._matrix = torch.empty(features, 0)
        self._columns: dict[str, slice] = {}
        self._running: dict[str, _Recording] = {}
        self._kept: dict[Key, _Recording] = {}
        self._downloads = Downloads[list[_Part]]()

    @property
    def is_idle(self) -> bool:
        return not self._running

    def add_readout(self, name: str, weights: bytes | None) -> None:
        """`weights` is a float32 matrix of `[features, column]`."""
        matrix = None if weights is None else torch.frombuffer(bytearray(weights), dtype=torch.float32)
        self._weights[name] = None if matrix is None else matrix.view(self._features, -1)
        self._join_weights()

    def remove_readout(self, name: str) -> None:
        for recording in [recording for recording in self._kept.values() if recording.readout == name]:
            self._drop(recording)
        self._weights.pop(name, None)
        self._join_weights()

    def has_readout(self, name: str) -> bool:
        return name in self._weights

    def start(self, request_id: str, key: Key, readout: str, prompt_tokens: int, lookback: int) -> None:
        """Record from `lookback` positions before the prompt's last. A request that resumes keeps its recording."""
        if request_id not in self._running and key not in self._kept:
            weights, first = self._weights[readout], max(0, prompt_tokens - 1 - lookback)
            row_bytes = _FLOAT_BYTES * (self._features if weights is None else weights.shape[1])
            recording = _Recording(key, readout, prompt_tokens - 1, first, first, row_bytes)
            self._running[request_id] = self._kept[key] = recording
            self._take_room(_OWN_BYTES)

    def finish(self, request_ids: Iterable[str]) -> None:
        for request_id in request_ids:
            self._running.pop(request_id, None)

    def record(self, spans: Iterable[Span], states: Sequence[torch.Tensor]) -> None:
        """`states` has a tensor for each depth, with a row for each token of the spans, in their order."""
        self._collect()
        raw, projected = _Selection([], []), _Selection([], [])
        offset = 0
        for request_id, start, count in spans:
            offset += count
            recording = self._running.get(request_id)
            # A step that ends before `next` is inside the prompt, or catches up after a preemption.
            if recording is None or recording.dropped or (new := start + count - recording.next) <= 0:
                continue
            if new > count:  # A position came from the prefix cache, and so has no state.
                self._drop(recording)
                continue
            columns = self._columns.get(recording.readout)
            rows, parts = projected if columns else raw
            parts.append((recording, (slice(len(rows), len(rows) + new), columns or slice(None))))
            rows += range(offset - new, offset)
            recording.next += new
        # On a GPU, an index out of range would end the process instead of raising.
        if sum(each.shape[1] for each in states) != self._features or min(map(len, states)) < offset:
            raise ValueError(f"States of {[tuple(each.shape) for each in states]} do not fit {offset} tokens")
        for (rows, parts), matrix in ((raw, None), (projected, self._matrix)):
            if rows:
                index = to_device(torch.tensor(rows), self._device)
                gathered = torch.cat([at_depth[index] for at_depth in states], dim=1).float()
                self._downloads.start(gathered if matrix is None else gathered @ matrix, parts)

    def take(self, key: Key, lookback: int, count: int) -> bytes | None:
        """As `peek`, and all of its rows are freed."""
        taken = self.peek(key, lookback, count)
        if key in self._kept:
            self._drop(self._kept[key])
        return taken

    def peek(self, key: Key, lookback: int, count: int) -> bytes | None:
        """`count` rows from `lookback` positions before the prompt's last, if all are there."""
        self._collect()
        if (recording := self._kept.get(key)) is None:
            return None
        start = (recording.prompt_end - lookback - recording.first) * recording.row_bytes
        end = start + count * recording.row_bytes
        return bytes(recording.rows[start:end]) if 0 <= start < end <= len(recording.rows) else None

    def _join_weights(self) -> None:
        matrices, self._columns, start = [torch.empty(self._features, 0)], {}, 0
        for name, weights in self._weights.items():
            if weights is not None:
                matrices.append(weights)
                self._columns[name] = slice(start, start := start + weights.shape[1])
        self._matrix = to_device(torch.cat(matrices, dim=1), self._device)

    def _collect(self) -> None:
        for rows, parts in self._downloads.arrived():
            for recording, own in parts:
                if not recording.dropped:
                    recording.rows += (added := rows[own].tobytes())
                    self._take_room(len(added))

    def _take_room(self, size: int) -> None:
        """The oldest recordings make way: those that nobody came for, and then the longest running."""
        self._room -= size
        while self._room < 0:
            self._drop(next(iter(self._kept.values())))

    def _drop(self, recording: _Recording) -> None:
        del self._kept[recording.key]
        self._room += _OWN_BYTES + len(recording.rows)
        recording.rows, recording.dropped = bytearray(), True
