"""`--scope meta`: a rank-one adapter on the last layer, which only the meta pass uses.

The adapter writes along one fixed direction, the one that turns No into Yes. What evolves is how it reads its
input. Answers are graded once and activations recorded once, so a member costs a small matrix product. The gate
then measures the adapter in the real model.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from knowsvc.training.data import Outcome, Question, Row
from knowsvc.training.model import BatchPasses, Factors, Lora, Parent
from trainer.esma import activations
from trainer.esma.activations import Activations
from trainer.esma.noise import Evolving, Move
from trainer.esma.readout import readout_basis


class MetaScope:
    def __init__(self, passes: BatchPasses, recorded: Activations, correct: Sequence[bool], parent: Parent) -> None:
        self._passes = passes
        self._parent = parent
        self._network = network = passes.network
        self._correct = np.array(correct)
        layer = network.get_submodule(activations.dense_layer(network).removesuffix(".mlp.down_proj"))
        # Some architectures normalise or scale the MLP's output before they add it to the stream.
        norm, scale = getattr(layer, "post_feedforward_layernorm", None), getattr(layer, "residual_multiplier", 1)
        self._added: Callable[[torch.Tensor], torch.Tensor] = lambda output: scale * (norm(output) if norm else output)
        self._head = network.lm_head.weight[passes.yes + passes.no].detach().float()
        self._head /= getattr(network.config, "logits_scaling", 1)
        self._outputs = recorded.outputs
        with torch.no_grad():
            self._stream = recorded.hidden - self._added(recorded.outputs)

        shift = torch.zeros_like(recorded.outputs[0], requires_grad=True)
        untrained = self._log_odds(slice(None), shift)
        (slope,) = torch.autograd.grad(untrained.mean(), shift)
        # One unit of it adds about 1 to the log-odds of Yes.
        self._direction = slope / slope.square().sum()
        self._basis = readout_basis(recorded.inputs, untrained.detach())
        self._features = recorded.inputs @ self._basis.T
        self._readout = torch.zeros_like(self._features[0], requires_grad=True)
        self.weights = Evolving({"readout": self._readout})

    @classmethod
    async def cached(
        cls,
        passes: BatchPasses,
        graded: Sequence[tuple[Question, Row]],
        folder: Path,
        seconds: float,
        parent: Parent,
    ) -> Self:
        prompts = [passes.prompts(question) for question, _ in graded]
        recorded = await activations.cached(passes, prompts, folder, seconds)
        return cls(passes, recorded, [bool(row.correct) for _, row in graded[: len(recorded.inputs)]], parent)

    def __len__(self) -> int:
        return len(self._correct)

    async def score(self, members: Sequence[Move], batch: Sequence[int]) -> list[Outcome]:
        outcomes = []
        with torch.no_grad():
            for member in members:
                self.weights.perturb(member)
                outcomes.append(Outcome(self._correct[batch], self._adapted(batch).double().sigmoid().cpu().numpy()))
        return outcomes

    def backward(self, batch: Sequence[int], correct: Sequence[bool]) -> None:
        log_odds = self._adapted(batch)
        loss = binary_cross_entropy_with_logits(log_odds, torch.tensor(correct).to(log_odds))
        loss.backward(inputs=[self._readout])

    def save(self, folder: Path) -> None:
        """The meta pass takes one adapter, so this one holds the direct adapter too, where the parent has one."""
        factors = Factors((self.weights.master["readout"] @ self._basis)[None], self._direction[:, None])
        adapter, direct = Lora({activations.dense_layer(self._network): factors}), self._passes.adapter
        self._parent.write_meta_adapter(folder, direct + adapter if direct else adapter)

    def _adapted(self, batch: Sequence[int]) -> torch.Tensor:
        rows = torch.tensor(batch, device=self._features.device)
        return self._log_odds(rows, (self._features[rows] @ self._readout)[:, None] * self._direction)

    def _log_odds(self, rows: torch.Tensor | slice, shift: torch.Tensor) -> torch.Tensor:
        hidden = self._stream[rows] + self._added(self._outputs[rows] + shift)
        logits: torch.Tensor = self._network.model.norm(hidden).float() @ self._head.T
        if cap := getattr(self._network.config, "final_logit_softcapping", None):
            logits = cap * (logits / cap).tanh()
        count = len(self._passes.yes)
        return logits[:, :count].logsumexp(-1) - logits[:, count:].logsumexp(-1)
