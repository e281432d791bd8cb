"""A low-rank adapter, read and written in PEFT's format."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save_file
from torch.nn.functional import pad

from knowsvc.errors import ReleaseError

CONFIG = "adapter_config.json"
TENSORS = "adapter_model.safetensors"
_PREFIX = "base_model.model."


class Factors(NamedTuple):
    """A linear layer's output gains `b @ a @ input`."""

    a: torch.Tensor
    b: torch.Tensor


@dataclass(frozen=True, eq=False)
class Lora:
    # By the name of the linear layer in the transformers model.
    layers: dict[str, Factors]
    # No key or value depends on these layers, so a pass with the adapter shares prefixes with one without.
    keeps_cache: bool = False

    @property
    def rank(self) -> int:
        return max(len(factors.a) for factors in self.layers.values())

    def changes_only(self, module: str) -> bool:
        return all(name.startswith(f"{module}.") for name in self.layers)

    def __add__(self, other: "Lora") -> "Lora":
        """One adapter that does what both do. Layers of a lower rank are padded with zeros, as PEFT has one rank."""
        stacks = {
            name: [each.layers[name] for each in (self, other) if name in each.layers]
            for name in self.layers | other.layers
        }
        rank = max(sum(len(a) for a, _ in stack) for stack in stacks.values())
        layers = {}
        for name, stack in stacks.items():
            a, b = torch.cat([a.float().cpu() for a, _ in stack]), torch.cat([b.float().cpu() for _, b in stack], 1)
            layers[name] = Factors(pad(a, (0, 0, 0, rank - len(a))), pad(b, (0, rank - len(a))))
        return Lora(layers)

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            config = json.loads((folder / CONFIG).read_bytes())
            tensors = load((folder / TENSORS).read_bytes())
            scale = config["lora_alpha"] / config["r"]
            names = {key.removeprefix(_PREFIX).partition(".lora_")[0] for key in tensors}
            layers = {
                name: Factors(tensors[_key(name, "A")], scale * tensors[_key(name, "B")]) for name in sorted(names)
            }
        except (OSError, ValueError, KeyError, SafetensorError) as error:
            raise ReleaseError(f"its adapter cannot be read: {error}") from None
        if not layers or not all(tensor.isfinite().all() for tensor in tensors.values()):
            raise ReleaseError("its adapter is empty, or holds values that are not finite")
        return cls(layers)

    def write(self, folder: Path, base_model: str) -> None:
        config = {
            "peft_type": "LORA",
            "task_type": "CAUSAL_LM",
            "base_model_name_or_path": base_model,
            "r": self.rank,
            "lora_alpha": self.rank,
            "target_modules": sorted(self.layers),
        }
        tensors = {
            _key(name, letter): factor.cpu().contiguous()
            for name, factors in self.layers.items()
            for letter, factor in zip("AB", factors, strict=True)
        }
        folder.mkdir(parents=True, exist_ok=True)
        (folder / CONFIG).write_text(json.dumps(config, indent=1))
        save_file(tensors, folder / TENSORS)


def _key(layer: str, letter: str) -> str:
    return f"{_PREFIX}{layer}.lora_{letter}.weight"
