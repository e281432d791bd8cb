"""A small multilingual sentence encoder. It runs on the CPU beside any engine, whatever model that serves."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sentencepiece import SentencePieceProcessor

from knowsvc.engines.hub import explained

# Its last layers keep a sentence's subject, and lose what the sentence does. So they are not even run.
_DEPTHS = (4, 8)
_MOST_TOKENS = 128
_BATCH_SIZE = 16
_START, _PADDING, _END, _UNKNOWN = range(4)


class SentenceEncoder:
    def __init__(self, source: str) -> None:
        """Raises `EngineError` where it cannot be loaded."""
        from transformers import BertModel
        from transformers.utils import cached_file

        with explained(source):
            # It gives the ids that the tokenizer of transformers gives, in a tenth of the memory.
            self._pieces = SentencePieceProcessor(model_file=cached_file(source, "sentencepiece.bpe.model"))
            self._network: Any = BertModel.from_pretrained(source).eval()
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

        ids = [torch.tensor(self._ids(text)) for text in texts]
        batch = torch.nn.utils.rnn.pad_sequence(ids, batch_first=True, padding_value=_PADDING)
        mask = (batch != _PADDING)[:, :, None]
        with torch.inference_mode():
            states = self._network(batch, attention_mask=mask[:, :, 0], output_hidden_states=True).hidden_states
            means = [(states[depth] * mask).sum(1) / mask.sum(1) for depth in _DEPTHS]
            largest = states[_DEPTHS[-1]].masked_fill(~mask, -torch.inf).amax(1)
            return np.asarray(torch.cat([*means, largest], 1), np.float32)

    def _ids(self, text: str) -> list[int]:
        """The model's ids are SentencePiece's, moved up by one to make room for its own four."""
        pieces = self._pieces.encode(text.encode(errors="replace"))[: _MOST_TOKENS - 2]
        return [_START, *(_UNKNOWN if piece == self._pieces.unk_id() else piece + 1 for piece in pieces), _END]
