"""Every setting, read once from `KNOWSVC_*` variables and command-line flags."""

import base64
import binascii
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, ValidationError, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from knowsvc.errors import KnowsvcError
from knowsvc.protocol import Mode, Probability

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
PREFIX = "KNOWSVC_"
EngineName = Literal["auto", "local", "vllm", "remote"]


def _split_keys(value: object) -> object:
    if isinstance(value, str):
        return tuple(key.strip() for key in value.split(",") if key.strip())
    return value


def _trim(secret: SecretStr) -> SecretStr:
    return SecretStr(secret.get_secret_value().strip())


def check_key(key: SecretStr) -> SecretStr:
    if not key.get_secret_value().isprintable():
        raise ValueError("it has a line break or another invisible character inside, so it cannot be sent")
    return key


def _check_database_url(url: SecretStr) -> SecretStr:
    """After a bare @, the rest of a password would be taken for the host, which errors name."""
    scheme, _, rest = url.get_secret_value().partition("://")
    after_user = rest.partition(":")[2].partition("?")[0]
    if scheme.startswith("postgres") and after_user.count("@") > 1:
        raise ValueError("write an @ in the password as %40")
    return url


def _webhook_key(secret: SecretStr | None) -> bytes:
    text = secret.get_secret_value().strip() if secret else ""
    try:
        return base64.b64decode(text.removeprefix("whsec_")) if text.startswith("whsec_") else text.encode()
    except binascii.Error:
        return b""


def _web_addresses(urls: tuple[SecretStr, ...]) -> tuple[SecretStr, ...]:
    if not all(_is_web_address(url.get_secret_value()) for url in urls):
        raise ValueError("each must be an http:// or https:// address")
    return urls


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:  # Its text may quote a password.
        return False


Key = Annotated[SecretStr, AfterValidator(_trim), AfterValidator(check_key)]
Keys = Annotated[tuple[Key, ...], NoDecode, BeforeValidator(_split_keys)]
WebAddresses = Annotated[Keys, AfterValidator(_web_addresses)]
WebhookEvent = Literal["review.created", "review.resolved", "review.amended"]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, frozen=True, env_ignore_empty=True, hide_input_in_errors=True)

    model: str = DEFAULT_MODEL
    engine: EngineName = "auto"
    host: str = "127.0.0.1"
    port: Annotated[int, Field(ge=1, le=65535)] = 8000
    home: Path = Path("~/.knowsvc")

    mode: Mode = "flag"
    min_confidence: Probability = 0.5
    encoder: str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    # A name on the hub, a folder, or "none". Left out, it is the one that the calibration names.
    reader: str | None = None
    phrasings: Path | None = None
    config: Path | None = None
    # Left out, it is on for every engine but the remote one.
    auto_calibrate: bool | None = None
    cors_origins: Annotated[tuple[str, ...], NoDecode, BeforeValidator(_split_keys)] = ()
    keep_alive_seconds: Annotated[float, Field(gt=0)] = 10
    drain_seconds: Annotated[float, Field(gt=0)] = 120

    api_keys: Keys = ()
    reviewer_keys: Keys = ()
    admin_keys: Keys = ()
    # Lets a server with no key listen beyond loopback.
    allow_no_keys: bool = False

    # Verdicts on record, and the review queue.
    database_url: Annotated[Key, AfterValidator(_check_database_url)] | None = None
    database_timeout_seconds: Annotated[float, Field(gt=0, le=3600)] = 10
    audit_rate: Probability = 0
    lease_seconds: Annotated[float, Field(gt=0, le=86_400)] = 300
    max_open_reviews: Annotated[int, Field(ge=1)] = 100_000
    retention_days: Annotated[float, Field(ge=0, le=36_500)] = 90
    webhook_urls: WebAddresses = ()
    webhook_events: Annotated[tuple[WebhookEvent, ...], NoDecode, BeforeValidator(_split_keys)] = ()
    webhook_secret: Annotated[SecretStr | None, Field(validate_default=True)] = None

    # Adapters, and training beside live requests.
    adapters: Literal["meta", "all"] = "meta"
    training_share: Annotated[float, Field(ge=0, lt=1)] = 0.05
    training_members: Annotated[int, Field(ge=1, le=256)] = 8

    # On vLLM, for a probe. The local engine always has them.
    hidden_states: bool = True

    # Limits, logs and metrics.
    max_body_mib: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 16
    max_in_flight: Annotated[int, Field(ge=1)] = 512
    client_timeout_seconds: Annotated[float, Field(gt=0)] = 60
    shutdown_seconds: Annotated[int, Field(ge=1)] = 25
    log_format: Literal["text", "json"] = "text"
    live_days: Annotated[float, Field(gt=0, le=36_500)] = 7
    gauge_seconds: Annotated[float, Field(gt=0, le=3600)] = 30

    # The remote engine.
    upstream: str | None = None
    upstream_key: Key | None = None
    upstream_timeout_seconds: Annotated[float, Field(gt=0)] = 600

    # The local engine.
    device: str = "auto"
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    max_model_len: Annotated[int, Field(ge=16)] | None = None
    kv_cache_gib: Annotated[float, Field(gt=0)] = 4

    # Commands that call a server.
    url: str | None = None
    api_key: Key | None = None
    judge_api_key: Key | None = None

    _keyless: bool = False

    @field_validator("home")
    @classmethod
    def _expand(cls, home: Path) -> Path:
        return home.expanduser()

    @field_validator("webhook_secret")
    @classmethod
    def _signs(cls, secret: SecretStr | None, info: ValidationInfo) -> SecretStr | None:
        if info.data.get("webhook_urls") and not _webhook_key(secret):
            raise ValueError("webhooks need a secret to sign with: any text, or whsec_ and then base64")
        return secret

    def without_keys(self) -> Self:
        """These settings with their profiles but no key, for work that serves nobody else."""
        settings = self.model_copy(update={"api_keys": (), "reviewer_keys": (), "admin_keys": ()})
        settings._keyless = True
        return settings

    @property
    def is_keyless(self) -> bool:
        return self._keyless

    def webhook_key(self) -> bytes:
        return _webhook_key(self.webhook_secret)

    @property
    def trimming_changes_webhook_key(self) -> bool:
        """White space after base64 changes nothing."""
        text = self.webhook_secret.get_secret_value() if self.webhook_secret else ""
        return text != text.strip() and not text.startswith("whsec_")

    @classmethod
    def load(cls, **flags: Any) -> Self:
        """The environment's settings, overridden by each flag that was given."""
        try:
            return cls(**{name: value for name, value in flags.items() if value is not None})
        except ValidationError as error:
            first = error.errors(include_input=False)[0]
            name = str(first["loc"][0])
            source = f"--{name}" if flags.get(name) is not None else PREFIX + name.upper()
            raise KnowsvcError(f"{source}: {first['msg'].removeprefix('Value error, ')}") from None
