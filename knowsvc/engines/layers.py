"""The places in a model that knowsvc reads and changes, alike on every engine."""

from typing import Any

_DEPTH_SHARES = (0.4, 0.55, 2 / 3, 0.8)


def last_mlp(config: Any) -> str:
    """The module that a meta adapter changes. No key or value is computed after it."""
    return f"model.layers.{config.get_text_config().num_hidden_layers - 1}.mlp"


def state_depths(layers: int) -> tuple[int, ...]:
    """The depths at which engines read hidden states. A depth is the number of layers below the state.

    The last layer's output is left out where there is another: a meta adapter changes it.
    """
    return tuple(sorted({max(1, min(round(layers * share), layers - 1)) for share in _DEPTH_SHARES}))


def default_depth(layers: int) -> int:
    """The depth of a probe that names none. Another default needs a new `SIGNALS_VERSION`."""
    return max(1, round(2 * layers / 3))
