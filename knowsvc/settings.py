"""Every setting, read once from `KNOWSVC_*` variables and command-line flags."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from knowsvc.errors import KnowsvcError
from knowsvc.protocol import Mode, Probability

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"


def _split_keys(value: object) -> object:
    if isinstance(value, str):
        return tuple(key.strip() for key in value.split(",") if key.strip())
    return value


Keys = Annotated[tuple[SecretStr, ...], NoDecode, BeforeValidator(_split_keys)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="KNOWSVC_", frozen=True, env_ignore_empty=True)

    model: str = DEFAULT_MODEL
    engine: Literal["auto", "local", "vllm"] = "auto"
    host: str = "127.0.0.1"
    port: Annotated[int, Field(ge=1, le=65535)] = 8000
    home: Path = Path("~/.knowsvc")

    mode: Mode = "flag"
    min_confidence: Probability = 0.5
    keep_alive_seconds: Annotated[float, Field(gt=0)] = 10
    drain_seconds: Annotated[float, Field(gt=0)] = 120

    api_keys: Keys = ()
    reviewer_keys: Keys = ()
    admin_keys: Keys = ()

    # The local engine.
    device: str = "auto"
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    max_model_len: Annotated[int, Field(ge=16)] | None = None
    kv_cache_gib: Annotated[float, Field(gt=0)] = 4

    # Commands that call a server.
    url: str | None = None
    api_key: SecretStr | None = None
    judge_api_key: SecretStr | None = None

    @field_validator("home")
    @classmethod
    def _expand(cls, home: Path) -> Path:
        return home.expanduser()

    @classmethod
    def load(cls, **flags: Any) -> Self:
        """The environment's settings, overridden by each flag that was given."""
        try:
            return cls(**{name: value for name, value in flags.items() if value is not None})
        except ValidationError as error:
            first = error.errors(include_input=False)[0]
            name = str(first["loc"][0])
            source = f"--{name}" if flags.get(name) is not None else f"KNOWSVC_{name.upper()}"
            raise KnowsvcError(f"{source}: {first['msg']}") from None
