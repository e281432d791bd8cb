"""A small multilingual sentence encoder. It runs on the CPU beside any engine, whatever model that serves."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from knowsvc.engines.hub import explained

# Its last layers keep a sentence's subject, and lose what the sentence does. So they are not even run.
_DEPTHS = (4, 8)
_MOST_TOKENS = 128
_BATCH_SIZE = 16


class SentenceEncoder:
    def __init__(self, source: str) -> None:
        """Raises `EngineError` where it cannot be loaded."""
        from transformers import AutoModel, AutoTokenizer

        with explained(source):
            self._tokenizer: Any = AutoTokenizer.from_pretrained(source)
            self._network: Any = AutoModel.from_pretrained(source).eval()
            del self._network.encoder.layer[max(_DEPTHS) :]

    def encode(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """A row for each text: its tokens' mean state at each depth, and their largest at the last."""
        # Texts of one length share a batch, so that little is padding.
        order = np.argsort([len(text) for text in texts], kind="stable")
        batches = (order[start : start + _BATCH_SIZE] for start in range(0, len(order), _BATCH_SIZE))
        rows = np.concatenate([self._encode_batch([texts[at] for at in batch]) for batch in batches])
        return np.asarray(rows[np.argsort(order)], np.float32)

    def _encode_batch(self, texts: list[str]) -> NDArray[np.float32]:
        import torch

        # The tokenizer refuses half of a surrogate pair.
        texts = [text.encode(errors="replace").decode() for text in texts]
        batch = self._tokenizer(texts, padding=True, truncation=True, max_length=_MOST_TOKENS, return_tensors="pt")
        with torch.inference_mode():
            states = self._network(**batch, output_hidden_states=True).hidden_states
            mask = batch["attention_mask"][:, :, None]
            means = [(states[depth] * mask).sum(1) / mask.sum(1) for depth in _DEPTHS]
            largest = states[_DEPTHS[-1]].masked_fill(mask == 0, -torch.inf).amax(1)
            return np.asarray(torch.cat([*means, largest], 1), np.float32)
