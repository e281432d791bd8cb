"""A run's steps as they are done: a line of metrics for each, and now and then a checkpoint."""

import json
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import torch

from knowsvc.training import Json
from trainer.checkpoint import read_tensors, save_tensors

CHECKPOINT = "checkpoint.safetensors"
METRICS = "metrics.jsonl"
# Checkpoints take no more than this share of the time. A kill loses the steps since the last.
_SAVING_SHARE = 0.05

State = Callable[[], Mapping[str, torch.Tensor]]


class RunJournal:
    def __init__(self, folder: Path, on_step: Callable[[Json], None]) -> None:
        self._folder = folder
        self._on_step = on_step
        self.done = self._saved = read_tensors(folder / CHECKPOINT)[0]
        self._next_save = 0.0
        with (folder / METRICS).open("a+b") as file:
            file.seek(0)
            file.truncate(sum(map(len, file.readlines()[: self.done])))

    def tensors(self) -> Iterator[tuple[str, torch.Tensor]]:
        return read_tensors(self._folder / CHECKPOINT)[1]

    def step(self, figures: Json, state: State) -> None:
        self.done += 1
        line = {"step": self.done, **figures}
        with (self._folder / METRICS).open("a") as log:
            log.write(json.dumps(line) + "\n")
        if (now := time.monotonic()) >= self._next_save:
            self.save(state)
            self._next_save = now + (time.monotonic() - now) / _SAVING_SHARE
        self._on_step(line)

    def save(self, state: State) -> None:
        if self.done > self._saved:
            save_tensors(self._folder / CHECKPOINT, state(), self.done)
            self._saved = self.done
