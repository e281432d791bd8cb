"""Attention for many jobs packed into one row of tokens, over keys and values that live in shared slots."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch.nn.functional import scaled_dot_product_attention

from knowsvc.engines.local.job import Span

# A group copies each of its spans' keys, shared or not. This bounds that copy.
_GROUP_KEYS = 16_384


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


class _Group(NamedTuple):
    """Spans of about one size, padded by repeating their last query and slot."""

    rows: torch.Tensor  # [span, query], into the packed row
    slots: torch.Tensor  # [span, key]
    distance: torch.Tensor  # [span, 1, query, key]: how far the key lies behind the query


class PackedStep:
    def __init__(
        self, spans: list[Span], cache: SlotCache, device: torch.device, check: Callable[[], None] | None
    ) -> None:
        self.check = check
        self.cache = cache
        written = [node.slot for job, start, end in spans for node in job.path[start:end]]
        self.written = torch.tensor(written, device=device)
        by_size: dict[tuple[int, int], list[tuple[int, Span]]] = defaultdict(list)
        row = 0
        for span in spans:
            length = span.end - span.start
            by_size[length.bit_length(), (span.end // 64).bit_length()].append((row, span))
            row += length
        self.groups = []
        for members in by_size.values():
            size = max(1, _GROUP_KEYS // max(span.end for _, span in members))
            self.groups += [_group(members[at : at + size], device) for at in range(0, len(members), size)]
        self._masks: dict[int | None, list[torch.Tensor]] = {}

    def masks(self, window: int | None) -> list[torch.Tensor]:
        if window not in self._masks:
            distances = [group.distance for group in self.groups]
            self._masks[window] = [(d >= 0) & (d < window) if window else d >= 0 for d in distances]
        return self._masks[window]


def _group(members: list[tuple[int, Span]], device: torch.device) -> _Group:
    queries = max(span.end - span.start for _, span in members)
    keys = max(span.end for _, span in members)
    rows, positions, slots = [], [], []
    for row, (job, start, end) in members:
        offsets = [min(offset, end - start - 1) for offset in range(queries)]
        rows.append([row + offset for offset in offsets])
        positions.append([start + offset for offset in offsets])
        slots.append([node.slot for node in job.path[:end]] + [job.path[end - 1].slot] * (keys - end))
    distance = torch.tensor(positions, device=device)[:, None, :, None] - torch.arange(keys, device=device)
    return _Group(torch.tensor(rows, device=device), torch.tensor(slots, device=device), distance)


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
        attended = scaled_dot_product_attention(
            _gather(queries, group.rows),
            _gather(keys, group.slots),
            _gather(values, group.slots),
            attn_mask=mask,
            scale=scaling,
            enable_gqa=True,
        )
        output.index_copy_(0, group.rows.flatten(), attended.transpose(1, 2).flatten(0, 1))
    return output[None], None


def _gather(states: torch.Tensor, index: torch.Tensor) -> torch.Tensor:
    """From `[item, head, dim]` to `[span, head, position, dim]`."""
    return states.index_select(0, index.flatten()).view(*index.shape, *states.shape[1:]).transpose(1, 2)
