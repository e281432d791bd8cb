"""The weights that a trainer starts from."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import torch

from knowsvc.common.identity import ModelIdentity
from knowsvc.engines.hub import load_tokenizer
from knowsvc.engines.local import loading
from knowsvc.engines.local.engine import LocalEngine
from knowsvc.evaluation.questions.plan import Plan
from knowsvc.releases import checkpoints, weights
from knowsvc.releases.format import BASE, Release
from knowsvc.settings import Settings
from knowsvc.training.model import memory
from knowsvc.training.model.passes import BatchPasses


@dataclass(frozen=True)
class ModelSource:
    """A model's weights without adapters, and the settings to load them with.

    It can be sent to any machine that has the model, and the home too if `release` has weights of its own.
    """

    settings: Settings
    # None is whatever the settings name.
    identity: ModelIdentity | None = None
    release: Release | None = None

    @classmethod
    def named(cls, model: str | None, dtype: str) -> Self:
        return cls(Settings.load(model=model, dtype=dtype))

    @property
    def location(self) -> str:
        """What transformers and vLLM load. A patched checkpoint stays on the disk for as long as this object lives."""
        return str(self._weights.folder) if self.identity else self.settings.model

    def context(self) -> int:
        return self.settings.max_model_len or int(self.skeleton().config.get_text_config().max_position_embeddings)

    def skeleton(self) -> Any:
        return memory.skeleton(self.settings.model)

    def tokenizer(self) -> Any:
        return load_tokenizer(self.location)

    def tensors(self) -> Mapping[str, torch.Tensor]:
        return checkpoints.Checkpoint(Path(self.location))

    def check_gpu(self, extra_bytes_per_weight: int, extra_share: float = 0) -> None:
        memory.check_gpu(self.settings, extra_bytes_per_weight, extra_share)

    def load(self) -> tuple[Any, Any, frozenset[int]]:
        """The transformers model, its tokenizer, and the tokens that end a reply."""
        network, tokenizer = loading.load(self._located())
        return network, tokenizer, frozenset(loading.end_tokens(network, tokenizer))

    def passes(self, plan: Plan) -> BatchPasses:
        """On a local engine of their own, which the caller closes."""
        return BatchPasses(LocalEngine(self._located()), plan)

    def _located(self) -> Settings:
        return self.settings.model_copy(update={"model": self.location})

    @cached_property
    def _weights(self) -> weights.Weights:
        assert self.identity
        base, release = checkpoints.fetch(self.identity), self.release
        return weights.prepare(release, base) if release and release.weight_files() else weights.Weights(BASE, base)

    def __reduce__(self) -> tuple[type[Self], tuple[object, ...]]:
        """Another process finds the weights again, in folders of its own."""
        return type(self), (self.settings, self.identity, self.release)
