"""Tune an entailment model by a low-rank change to each linear layer of its encoder."""

from collections.abc import Sequence
from random import Random

import numpy as np
import torch
from torch.nn import functional
from transformers import AutoModelForSequenceClassification, AutoTokenizer, get_linear_schedule_with_warmup

# A premise and a hypothesis.
Pair = tuple[str, str]

RANK, BATCH, RATE, PASSES = 4, 48, 8e-4, 1
# Most labels are a model's, and a few are wrong.
SMOOTHING = 0.02
# The weight of keeping what the model took a wrong claim for: unsupported, or contradicted. The labels do not say.
KEEPING = 0.3


class Tuned:
    """Its labels must be entailment, neutral and contradiction, in that order."""

    def __init__(self, source: str, device: torch.device) -> None:
        self._device = device
        self._tokenizer = AutoTokenizer.from_pretrained(source)
        network = AutoModelForSequenceClassification.from_pretrained(source, dtype="float32")
        self._network = network.to(device).eval().requires_grad_(False)
        self.factors: dict[str, torch.Tensor] = {}
        torch.manual_seed(0)
        for name, layer in self._network.named_modules():
            if isinstance(layer, torch.nn.Linear) and ".encoder." in name:
                self._adapt(name, layer)

    def train(self, pairs: Sequence[Pair], correct: Sequence[bool]) -> None:
        is_right = torch.tensor(correct, device=self._device)
        wrong = [at for at, each in enumerate(correct) if not each]
        before = torch.zeros(len(pairs), 3, device=self._device)
        before[wrong] = self.all_logits([pairs[at] for at in wrong])
        batches = [batch for seed in range(PASSES) for batch in _batches(pairs, BATCH, Random(seed))]
        optimiser = torch.optim.AdamW(self.factors.values(), RATE)
        schedule = get_linear_schedule_with_warmup(optimiser, len(batches) // 20, len(batches))
        for batch in batches:
            _loss(self._logits([pairs[at] for at in batch]), before[batch], is_right[batch]).backward()
            torch.nn.utils.clip_grad_norm_(self.factors.values(), 1.0)
            optimiser.step()
            schedule.step()
            optimiser.zero_grad()

    @torch.no_grad()
    def all_logits(self, pairs: Sequence[Pair]) -> torch.Tensor:
        logits = torch.empty(len(pairs), 3, device=self._device)
        for batch in _batches(pairs, 3 * BATCH):
            logits[batch] = self._logits([pairs[at] for at in batch])
        return logits

    def _adapt(self, name: str, layer: torch.nn.Linear) -> None:
        down = torch.randn(RANK, layer.in_features, device=self._device) / layer.in_features**0.5
        up = torch.zeros(layer.out_features, RANK, device=self._device)
        self.factors |= {f"{name}.down": down.requires_grad_(), f"{name}.up": up.requires_grad_()}
        layer.register_forward_hook(lambda _, inputs, output: output + inputs[0] @ down.T @ up.T)

    def _logits(self, pairs: Sequence[Pair]) -> torch.Tensor:
        premises, hypotheses = map(list, zip(*pairs, strict=True))
        inputs = self._tokenizer(
            premises, hypotheses, padding=True, truncation=True, max_length=512, return_tensors="pt"
        )
        with torch.autocast(self._device.type, torch.bfloat16, enabled=self._device.type == "cuda"):
            return self._network(**inputs.to(self._device)).logits.float()


def _batches(pairs: Sequence[Pair], size: int, draw: Random | None = None) -> list[list[int]]:
    """Pairs of about one length share a batch. With `draw`, they are shuffled."""
    lengths = np.array([len("".join(pair).encode()) for pair in pairs], float)
    if draw:
        lengths *= [draw.uniform(0.8, 1.2) for _ in pairs]
    order = np.argsort(lengths).tolist()
    found = [order[start : start + size] for start in range(0, len(order), size)]
    return draw.sample(found, len(found)) if draw else found


def _loss(logits: torch.Tensor, before: torch.Tensor, is_right: torch.Tensor) -> torch.Tensor:
    entailment = logits[:, 0] - logits[:, 1:].logsumexp(1)
    grading = functional.binary_cross_entropy_with_logits(entailment, is_right * (1 - 2 * SMOOTHING) + SMOOTHING)
    drift = functional.cross_entropy(logits[:, 1:], before[:, 1:].softmax(1), reduction="none")
    return grading + KEEPING * (drift * ~is_right).mean()
