"""Attention for many jobs packed into one row of tokens, over keys and values that live in shared slots."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch.nn.functional import scaled_dot_product_attention

from knowsvc.engines.local.job import JobSlice
from knowsvc.engines.local.slots import Node

# A group copies each of its spans' own keys, and scores every query against every key. These bound both.
_GROUP_KEYS, _GROUP_SCORES = 16_384, 2**20
# With so few queries after so many keys, a copy of the keys for each span would take longer than the attention.
_FEW_QUERIES, _LONG_PREFIX = 32, 256


class SlotCache:
    """Each layer's keys and values, as `[slot, head, dim]`."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._layers: dict[tuple[int, str], torch.Tensor] = {}

    def write(self, layer: int, kind: str, slots: torch.Tensor, states: torch.Tensor) -> torch.Tensor:
        states = states[0].transpose(0, 1)
        if (layer, kind) not in self._layers:
            self._layers[layer, kind] = states.new_empty(self._capacity, *states.shape[1:])
        return self._layers[layer, kind].index_copy_(0, slots, states)


class _Prefix(NamedTuple):
    """A long prefix that all the spans of a group have. It is read once, and in place where its slots are one run."""

    length: int
    slots: torch.Tensor | slice

    def read(self, states: torch.Tensor) -> torch.Tensor:
        return states[self.slots] if isinstance(self.slots, slice) else states.index_select(0, self.slots)


class _Group(NamedTuple):
    """Spans of about one size, padded by repeating their last query and slot."""

    rows: torch.Tensor  # [span, query], into the packed row
    prefix: _Prefix | None
    slots: torch.Tensor  # [span, key], after that prefix
    distance: torch.Tensor  # [span, 1, query, key]: how far the key lies behind the query


class PackedStep:
    def __init__(
        self, spans: list[JobSlice], cache: SlotCache, device: torch.device, check: Callable[[], None] | None
    ) -> None:
        self.check = check
        self.cache = cache
        written = [node.slot for job, start, end in spans for node in job.path[start:end]]
        self.written = torch.tensor(written, device=device)
        alike: dict[tuple[int, int, Node | None], list[tuple[int, JobSlice]]] = defaultdict(list)
        row = 0
        for span, node in zip(spans, _long_prefixes(spans, device), strict=True):
            length = span.end - span.start
            alike[length.bit_length(), (span.end // 64).bit_length(), node].append((row, span))
            row += length
        self.groups = []
        for (query_bits, _, node), members in alike.items():
            prefix = _common_prefix([span for _, span in members], device) if node else None
            keys, shared = max(span.end for _, span in members), prefix.length if prefix else 0
            size = max(1, min(_GROUP_KEYS // (keys - shared), _GROUP_SCORES // (keys << query_bits)))
            self.groups += [_group(members[at : at + size], prefix, device) for at in range(0, len(members), size)]
        self._masks: dict[int | None, list[torch.Tensor]] = {}

    def masks(self, window: int | None) -> list[torch.Tensor]:
        if window not in self._masks:
            distances = [group.distance for group in self.groups]
            self._masks[window] = [(d >= 0) & (d < window) if window else d >= 0 for d in distances]
        return self._masks[window]


def _long_prefixes(spans: list[JobSlice], device: torch.device) -> list[Node | None]:
    """For each span that reads its prefix apart, a node that stands for it. On a GPU that pays only if it is shared."""
    nodes = [
        job.path[_LONG_PREFIX - 1] if start >= _LONG_PREFIX and end - start <= _FEW_QUERIES else None
        for job, start, end in spans
    ]
    readers = Counter(nodes)
    return [node if readers[node] > 1 or device.type == "cpu" else None for node in nodes]


def _common_prefix(spans: list[JobSlice], device: torch.device) -> _Prefix:
    """It ends where its first run of slots does, if a copy of the rest for each span is less than one of it all."""
    cached = range(min(span.start for span in spans))
    # Paths in a trie never meet again once they have parted.
    length = bisect_left(cached, True, key=lambda at: len({span.job.path[at] for span in spans}) > 1)
    slots = [node.slot for node in spans[0].job.path[:length]]
    run = next((at for at, slot in enumerate(slots) if slot != slots[0] + at), length)
    if (length - run) * len(spans) < length:
        return _Prefix(run, slice(slots[0], slots[0] + run))
    return _Prefix(length, torch.tensor(slots, device=device))


def _group(members: list[tuple[int, JobSlice]], prefix: _Prefix | None, device: torch.device) -> _Group:
    queries = max(span.end - span.start for _, span in members)
    keys, shared = max(span.end for _, span in members), prefix.length if prefix else 0
    rows, positions, slots = [], [], []
    for row, (job, start, end) in members:
        offsets = [min(offset, end - start - 1) for offset in range(queries)]
        rows.append([row + offset for offset in offsets])
        positions.append([start + offset for offset in offsets])
        slots.append([node.slot for node in job.path[shared:end]] + [job.path[end - 1].slot] * (keys - end))
    distance = torch.tensor(positions, device=device)[:, None, :, None] - torch.arange(keys, device=device)
    return _Group(torch.tensor(rows, device=device), prefix, torch.tensor(slots, device=device), distance)


def packed_attention(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: None,
    *,
    packed_step: PackedStep,
    scaling: float | None = None,
    sliding_window: int | None = None,
    **options: Any,
) -> tuple[torch.Tensor, None]:
    """A transformers attention function. The states come as `[1, head, token, dim]`."""
    if options.get("softcap") is not None or options.get("s_aux") is not None:
        raise NotImplementedError("soft-capped attention and attention sinks")
    if packed_step.check:
        packed_step.check()
    keys = packed_step.cache.write(module.layer_idx, "keys", packed_step.written, key)
    values = packed_step.cache.write(module.layer_idx, "values", packed_step.written, value)
    queries = query[0].transpose(0, 1)
    output = queries.new_empty(*queries.shape[:2], value.shape[-1])
    for group, mask in zip(packed_step.groups, packed_step.masks(sliding_window), strict=True):
        own = _gather(queries, group.rows), _gather(keys, group.slots), _gather(values, group.slots)
        if group.prefix is None:
            attended = scaled_dot_product_attention(*own, attn_mask=mask, scale=scaling, enable_gqa=True)
        else:
            attended = _after_prefix(*own, group.prefix.read(keys), group.prefix.read(values), mask, scaling)
        output.index_copy_(0, group.rows.flatten(), attended.transpose(1, 2).flatten(0, 1))
    return output[None], None


def _after_prefix(
    queries: torch.Tensor,
    keys: torch.Tensor,
    values: torch.Tensor,
    prefix_keys: torch.Tensor,
    prefix_values: torch.Tensor,
    mask: torch.Tensor,
    scale: float | None,
) -> torch.Tensor:
    """One softmax over the prefix, as `[position, head, dim]`, and each span's own keys. In float32."""
    dtype, length = queries.dtype, len(prefix_keys)
    # A span, a head of the keys, the query heads that read it, and a query.
    grouped = queries.float().unflatten(1, (keys.shape[1], -1)) * (scale or queries.shape[-1] ** -0.5)
    scores = [
        torch.einsum("shgqd,phd->shgqp", grouped, prefix_keys.float()),
        torch.einsum("shgqd,shkd->shgqk", grouped, keys.float()),
    ]
    weights = torch.cat(scores, -1).masked_fill_(~mask[:, None], -torch.inf).softmax(-1).to(dtype)
    attended = torch.einsum("shgqp,phd->shgqd", weights[..., :length], prefix_values)
    return (attended + torch.einsum("shgqk,shkd->shgqd", weights[..., length:], values)).flatten(1, 2)


def _gather(states: torch.Tensor, index: torch.Tensor) -> torch.Tensor:
    """From `[item, head, dim]` to `[span, head, position, dim]`."""
    return states.index_select(0, index.flatten()).view(*index.shape, *states.shape[1:]).transpose(1, 2)
