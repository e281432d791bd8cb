"""A small multilingual sentence encoder. It runs beside any engine, whatever model that serves."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sentencepiece import SentencePieceProcessor

from knowsvc.engines.hub import explained

# Its last layers keep a sentence's subject, and lose what the sentence does. So `encode` does not even run them.
_DEPTHS = (4, 8)
_MOST_TOKENS = 128
_CPU_BATCH, _GPU_BATCH = 16, 128
_START, _PADDING, _END, _UNKNOWN = range(4)


class SentenceEncoder:
    def __init__(self, source: str, device: str = "cpu") -> None:
        """Raises `EngineError` where it cannot be loaded."""
        from transformers import BertModel
        from transformers.utils import cached_file

        from knowsvc.engines.local.loading import placed

        with explained(source):
            # It gives the ids that the tokenizer of transformers gives, in a tenth of the memory.
            self._pieces = SentencePieceProcessor(model_file=cached_file(source, "sentencepiece.bpe.model"))
            self._whole: Any = placed(BertModel.from_pretrained(source, dtype="float32"), device)
        shared = {id(parameter): parameter for parameter in self._whole.parameters()}
        self._lower = copy.deepcopy(self._whole, shared)
        del self._lower.encoder.layer[max(_DEPTHS) :]
        self._batch_size = _CPU_BATCH if self._whole.device.type == "cpu" else _GPU_BATCH

    def encode(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """A row for each text: its tokens' mean state at each depth, and their largest at the last."""
        return self._in_batches(self._described, texts)

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """A row of length 1 for each text. Texts that mean the same lie close, in any language."""
        return self._in_batches(self._embedded, texts)

    def _in_batches(self, work: Callable[[Any, Any], Any], texts: Sequence[str]) -> NDArray[np.float32]:
        import torch

        # Texts of one length share a batch, so that little is padding.
        order = np.argsort([len(text) for text in texts], kind="stable")
        rows = []
        for start in range(0, len(order), self._batch_size):
            ids = [torch.tensor(self._ids(texts[at])) for at in order[start : start + self._batch_size]]
            batch = torch.nn.utils.rnn.pad_sequence(ids, batch_first=True, padding_value=_PADDING)
            batch = batch.to(self._whole.device)
            with torch.inference_mode():
                rows.append(work(batch, (batch != _PADDING)[:, :, None]).cpu().numpy())
        return np.asarray(np.concatenate(rows)[np.argsort(order)], np.float32)

    def _described(self, batch: Any, mask: Any) -> Any:
        import torch

        states = self._lower(batch, attention_mask=mask[:, :, 0], output_hidden_states=True).hidden_states
        means = [(states[depth] * mask).sum(1) / mask.sum(1) for depth in _DEPTHS]
        largest = states[_DEPTHS[-1]].masked_fill(~mask, -torch.inf).amax(1)
        return torch.cat([*means, largest], 1)

    def _embedded(self, batch: Any, mask: Any) -> Any:
        total = (self._whole(batch, attention_mask=mask[:, :, 0]).last_hidden_state * mask).sum(1)
        return total / total.norm(dim=1, keepdim=True)

    def _ids(self, text: str) -> list[int]:
        """The model's ids are SentencePiece's, moved up by one to make room for its own four."""
        pieces = self._pieces.encode(text.encode(errors="replace"))[: _MOST_TOKENS - 2]
        return [_START, *(_UNKNOWN if piece == self._pieces.unk_id() else piece + 1 for piece in pieces), _END]
