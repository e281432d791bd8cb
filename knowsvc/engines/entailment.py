"""An entailment model: an encoder that says whether a premise bears a hypothesis out."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from knowsvc.engines.encoders import LOGITS, Pair
from knowsvc.engines.hub import explained
from knowsvc.errors import EngineError

_LABELS = ("entailment", "neutral", "contradiction")
_MOST_TOKENS = 512
# On a CPU, padding costs more than a larger batch saves.
_CPU_BATCH, _GPU_BATCH = 1, 64


class EntailmentModel:
    def __init__(self, source: str, device: str, dtype: str | None = None) -> None:
        """Raises `EngineError` where it cannot be loaded. By default it runs in the device's quickest type."""
        from transformers import AutoModelForSequenceClassification, AutoTokenizer

        from knowsvc.engines.local.loading import choose_device, placed
        from knowsvc.engines.positions import keep_projections

        with explained(source):
            on_cpu = choose_device(device).type == "cpu"
            self._tokenizer = AutoTokenizer.from_pretrained(source)
            network = AutoModelForSequenceClassification.from_pretrained(source, dtype=dtype or _quickest_type(on_cpu))
            self.network: Any = placed(network, device)
        keep_projections(self.network)
        self._batch_size = _CPU_BATCH if on_cpu else _GPU_BATCH
        labels = {str(name).lower(): index for index, name in self.network.config.id2label.items()}
        if not labels.keys() >= set(_LABELS):
            raise EngineError(f"{source} is no entailment model: its labels are {', '.join(labels)}")
        self._columns = [labels[name] for name in _LABELS]

    def logits(self, pairs: Sequence[Pair]) -> NDArray[np.float32]:
        """A row for each pair: those of entailment, of neither, and of contradiction."""
        return self.read(pairs)[:, :LOGITS]

    def read(self, pairs: Sequence[Pair]) -> NDArray[np.float32]:
        """A row for each pair: its logits, and then the states of the top layers."""
        order = np.argsort([len(premise) + len(hypothesis) for premise, hypothesis in pairs], kind="stable")
        batches = (order[start : start + self._batch_size] for start in range(0, len(order), self._batch_size))
        rows = np.concatenate([self._read([pairs[at] for at in batch]) for batch in batches])
        return np.asarray(rows[np.argsort(order)], np.float32)

    def _read(self, pairs: Sequence[Pair]) -> NDArray[np.float32]:
        import torch

        from knowsvc.engines.top_states import top_states

        premises, hypotheses = (
            [text.encode(errors="replace").decode() for text in side] for side in zip(*pairs, strict=True)
        )
        inputs = self._tokenizer(
            premises,
            hypotheses,
            padding=True,
            truncation=True,
            max_length=_MOST_TOKENS,
            split_special_tokens=True,
            return_tensors="pt",
        )
        with torch.inference_mode(), top_states(self.network) as states:
            logits = self.network(**inputs.to(self.network.device)).logits
        return np.asarray(torch.cat([logits[:, self._columns], *states], 1).float().cpu(), np.float32)


def _quickest_type(on_cpu: bool) -> str:
    import torch

    if not on_cpu:
        return "float16"
    return "bfloat16" if torch.cpu._is_avx512_bf16_supported() else "float32"
