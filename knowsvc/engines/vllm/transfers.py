"""Move tensors between a worker's host and its device, without ever waiting for the device."""

from collections import deque
from collections.abc import Iterator
from typing import Generic, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray

_Label = TypeVar("_Label")


def to_device(tensor: torch.Tensor, device: torch.device) -> torch.Tensor:
    if device.type == "cpu":
        return tensor
    return tensor.pin_memory().to(device, non_blocking=True)


class Downloads(Generic[_Label]):
    """Tensors on their way to the host, each with a label that says what it holds.

    One that starts before a step's tokens are copied has arrived by the time that anyone knows those tokens.
    """

    def __init__(self) -> None:
        self._started: deque[tuple[torch.Event | None, torch.Tensor, _Label]] = deque()

    def start(self, tensor: torch.Tensor, label: _Label) -> None:
        on_host, done = tensor.to("cpu", non_blocking=True), None
        if tensor.device.type != "cpu":
            done = torch.Event(tensor.device)
            done.record()
        self._started.append((done, on_host, label))

    def arrived(self) -> Iterator[tuple[NDArray[np.float32], _Label]]:
        while self._started:
            done, on_host, label = self._started[0]
            if done is not None and not done.query():
                return
            self._started.popleft()
            yield on_host.numpy(), label
