"""The places in a model that knowsvc reads and changes, alike on every engine."""

from typing import Any


def last_mlp(config: Any) -> str:
    """The module that a meta adapter changes. No key or value is computed after it."""
    return f"model.layers.{config.get_text_config().num_hidden_layers - 1}.mlp"


def probed_depth(layers: int) -> int:
    """How many layers lie below the hidden state that a probe reads. Another depth needs a new `SIGNALS_VERSION`.

    Two thirds of the way up, a linear probe told right answers from wrong ones best.
    """
    return max(1, round(2 * layers / 3))
