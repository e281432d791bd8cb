"""Describe a loaded model in the same way on every engine."""

import hashlib
import json
from functools import partial
from pathlib import Path
from typing import Any

from knowsvc.chat.template import ChatTemplate
from knowsvc.common.identity import ModelIdentity, digest
from knowsvc.engines.base import ServedModel

_WEIGHT_FILES = ("model*.safetensors", "*.safetensors", "pytorch_model*.bin", "*.gguf")
_SAMPLES_PER_FILE = 1024
_SAMPLE_BYTES = 4096


def describe(
    source: str,
    tokenizer: Any,
    *,
    names: tuple[str, ...],
    quantization: str | None,
    dtype: object,
    revision: str | None = None,
    chat_template: str | None = None,
    cache_dir: str | None = None,
) -> ServedModel:
    """`source` is a folder, or the hub name of a model that is already downloaded."""
    template = chat_template or getattr(tokenizer, "chat_template", None)
    folder, commit = locate(source, revision, cache_dir)
    identity = ModelIdentity(
        name=source,
        revision=commit,
        weights=fingerprint(folder) or digest(f"{source} {commit}"),
        quantization=quantization,
        chat_template=digest(json.dumps(template, sort_keys=True)),
    )
    return ServedModel(
        names,
        identity,
        tokenizer,
        special_tokens(tokenizer),
        str(dtype).removeprefix("torch."),
        folder,
        template_of(tokenizer, chat_template),
    )


def special_tokens(tokenizer: Any) -> frozenset[str]:
    added = getattr(tokenizer, "added_tokens_decoder", {}).values()
    return frozenset({*tokenizer.all_special_tokens, *(token.content for token in added if token.special)})


def template_of(tokenizer: Any, source: str | None = None) -> ChatTemplate:
    """`source` replaces the tokenizer's own template. Mistral's own tokenizers have none to render."""
    if not (source or getattr(tokenizer, "chat_template", None)):
        return ChatTemplate()
    return ChatTemplate(partial(tokenizer.apply_chat_template, chat_template=source, tokenize=False))


def locate(source: str, revision: str | None, cache_dir: str | None) -> tuple[Path | None, str | None]:
    """Its folder on this disk, if it has one, and its commit."""
    from huggingface_hub import try_to_load_from_cache

    if Path(source).exists():
        return Path(source), None
    revision = getattr(revision, "resolved", revision)
    for cache in (cache_dir, None):
        config = try_to_load_from_cache(source, "config.json", cache_dir=cache, revision=revision)
        if isinstance(config, str):
            snapshot = Path(config).parent
            return snapshot, snapshot.name
    return None, revision


def fingerprint(folder: Path | None) -> str | None:
    """A hash of evenly spaced samples of the weights: reading all of them would add minutes to a start."""
    if folder is None:
        return None
    files = next((found for pattern in _WEIGHT_FILES if (found := sorted(folder.glob(pattern)))), [])
    sampled = hashlib.sha256()
    for path in files:
        size = path.stat().st_size
        with path.open("rb", buffering=0) as file:
            for offset in range(0, size, max(size // _SAMPLES_PER_FILE, _SAMPLE_BYTES)):
                file.seek(offset)
                sampled.update(file.read(_SAMPLE_BYTES))
    return sampled.hexdigest()[:16] if files else None
