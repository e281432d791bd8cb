"""The places in a model that knowsvc reads and changes, alike on every engine."""

from typing import Any

_DEPTH_SHARES = (0.4, 0.55, 2 / 3, 0.8)


def last_mlp(config: Any) -> str:
    """The module that a LoRA adapter for the meta pass alone changes. No key or value is computed after it."""
    text = config.get_text_config()
    return f"{'model' if text is config else 'model.language_model'}.layers.{text.num_hidden_layers - 1}.mlp"


def in_checkpoint(layer: str, config: Any) -> str:
    """A layer's name in the checkpoint. Of a model that also reads images, transformers may load only the text part."""
    if config.get_text_config() is not config and layer.startswith("model.layers."):
        return layer.replace("model.", "model.language_model.", 1)
    return layer


def state_depths(layers: int) -> tuple[int, ...]:
    """The depths at which engines read hidden states. A depth is the number of layers below the state.

    The last layer's output is left out where there is another: an adapter on `last_mlp` changes it.
    """
    return tuple(sorted({max(1, min(round(layers * share), layers - 1)) for share in _DEPTH_SHARES}))


def default_depth(layers: int) -> int:
    """The depth of a probe that names none. Another default needs a new `SIGNALS_VERSION`."""
    return max(1, round(2 * layers / 3))
