"""Run a batch as one row that holds each shared prefix once, and no padding.

A question's samples share their prompt, which is most of their tokens, and on a CPU TRL also computes logits for every
position of the padded batch. This takes a third of the time. On a GPU, TRL's own kernels do the work.
"""

import functools
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import torch

_NO_LABEL = -100
# The mask grows with the square of the row.
_MOST_TOKENS = 8192


def can_pack(network: Any, tokens: int) -> bool:
    config = network.config.get_text_config()
    plain = set(getattr(config, "layer_types", None) or ()) <= {"full_attention"}
    plain &= not getattr(config, "sliding_window", None) and config._attn_implementation == "sdpa"
    return plain and network.device.type == "cpu" and tokens <= _MOST_TOKENS


def packed_logits(forward: Callable[..., Any], rows: Sequence[list[int]], counts: Sequence[int]) -> torch.Tensor:
    """The logits of each row's last so many positions, one after another."""
    nodes: dict[tuple[int, int], int] = {}
    paths = []
    for row in rows:
        path = [-1]
        for token in row:
            path.append(nodes.setdefault((path[-1], token), len(nodes)))
        paths.append(path[1:])
    visible = torch.zeros(len(nodes), len(nodes), dtype=torch.bool)
    for node, (parent, _) in enumerate(nodes):
        if parent >= 0:
            visible[node] = visible[parent]
        visible[node, node] = True
    logits: torch.Tensor = forward(
        input_ids=torch.tensor([[token for _, token in nodes]]),
        position_ids=visible.sum(1)[None] - 1,
        attention_mask=visible[None, None],
        logits_to_keep=torch.tensor([n for path, count in zip(paths, counts, strict=True) for n in path[-count:]]),
        use_cache=False,
    ).logits
    return logits[0]


def pack_for_trl(network: Any, temperature: float) -> None:
    """Call it after a trainer is built. That has given `forward` a second form, which scores each label."""
    fused = network.forward

    def forward(*arguments: Any, **inputs: Any) -> Any:
        if not inputs.get("fused_lm_head") or not can_pack(network, inputs["input_ids"].numel()):
            return fused(*arguments, **inputs)
        tokens, labels = inputs["input_ids"], inputs["labels"][:, 1:]
        scored = labels != _NO_LABEL
        rows = [row[real.bool()].tolist()[:-1] for row, real in zip(tokens, inputs["attention_mask"], strict=True)]
        logprobs = (packed_logits(fused, rows, scored.sum(1).tolist()).float() / temperature).log_softmax(-1)

        def placed(values: torch.Tensor) -> torch.Tensor:
            return values.new_zeros(scored.shape).masked_scatter(scored, values)

        with torch.no_grad():
            entropy, best = -(logprobs.exp() * logprobs).sum(-1), logprobs.argmax(-1) == labels[scored]
        own = placed(logprobs.gather(1, labels[scored][:, None])[:, 0])
        return SimpleNamespace(log_probs=own, entropy=placed(entropy), is_top1=placed(best), label_mask=scored)

    network.forward = functools.wraps(fused)(forward)
