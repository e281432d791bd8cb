"""Find a chat model by name or folder, and say in one line why one doesn't load."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from knowsvc.errors import EngineError


def load_tokenizer(source: str) -> Any:
    from transformers import AutoTokenizer

    if Path(source).is_dir() and not Path(source, "config.json").exists():
        raise EngineError(f"Cannot load {source}: the folder has no config.json, so it holds no model")
    with explained(source):
        tokenizer = AutoTokenizer.from_pretrained(source)
    if not has_chat_template(tokenizer):
        raise no_chat_template(source)
    return tokenizer


def has_chat_template(tokenizer: Any) -> bool:
    # Mistral's own tokenizers have no such attribute, and need no template.
    return bool(getattr(tokenizer, "chat_template", True))


def no_chat_template(source: str) -> EngineError:
    return EngineError(f"{source} has no chat template: pick a chat or instruct model")


@contextmanager
def explained(source: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The hub, the file formats and the devices share no base class.
        raise EngineError(f"Cannot load {source}: {_cause(source, error)}") from error


def _cause(source: str, error: BaseException) -> str:
    from huggingface_hub.errors import GatedRepoError

    link: BaseException | None = error
    while link is not None:
        if isinstance(link, GatedRepoError):
            return "it is gated. Accept its licence on huggingface.co, and set HF_TOKEN"
        link = link.__cause__
    detail = str(error).strip().partition("\n")[0]
    if isinstance(error, OSError) and not Path(source).exists():
        return f"it is not a folder, and the model hub did not give a model of that name ({detail})"
    return detail
