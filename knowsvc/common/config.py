"""The TOML file that KNOWSVC_CONFIG names: each application's profile, and the keys that have a name."""

import os
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, SecretStr, TypeAdapter, ValidationError

from knowsvc.common.profiles import NAME_PATTERN, Profile, without_demo
from knowsvc.errors import KnowsvcError, RequestError
from knowsvc.protocol import DEFAULT_PROFILE, Abstention, Json, Mode, Probability
from knowsvc.settings import Settings, WebAddresses

_T = TypeVar("_T")
_Names = Annotated[
    list[str], BeforeValidator(lambda each: [each] if isinstance(each, str) else each), Field(min_length=1)
]


class _Table(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")


class _ProfileTable(_Table):
    """A profile's table in the file. Any other key in it is an option of `abstention`."""

    model_config = ConfigDict(extra="allow")

    audit_rate: Probability | None = None
    reuse: bool = False
    webhook_urls: Annotated[WebAddresses, Field(strict=False)] | None = None


class _KeyTable(_Table):
    role: Literal["app", "reviewer", "admin"]
    secret_env: _Names
    profiles: _Names | None = None


class _File(_Table):
    profiles: dict[Annotated[str, Field(pattern=f"^{NAME_PATTERN}$")], _ProfileTable] = {}
    keys: dict[Annotated[str, Field(pattern=r"^[^\p{Cc}]{1,100}$")], _KeyTable] = {}


@dataclass(frozen=True)
class NamedKey:
    """One identity. Each of its secrets opens it, so that they can rotate."""

    name: str
    role: Literal["app", "reviewer", "admin"]
    secrets: tuple[SecretStr, ...]
    # The first is its default. With None it may use any.
    profiles: tuple[str, ...] | None


@dataclass(frozen=True)
class Config:
    """The profiles, of which `default` is the first, and the named keys."""

    profiles: dict[str, Profile]
    keys: list[NamedKey]

    @classmethod
    def load(cls, settings: Settings) -> Self:
        try:
            file = _validated(_File, _parsed(settings))
            tables = {DEFAULT_PROFILE: _ProfileTable()} | file.profiles
            profiles = {name: _profile(name, table, settings) for name, table in tables.items()}
            return cls(profiles, [] if settings.is_keyless else _keys(file, list(profiles)))
        except _EntryError as error:
            raise bad_entry(settings, *error.args) from None

    def usable(self, allowed: Sequence[str] | None) -> list[str]:
        """The names that a key with these `profiles` may use, its default first."""
        return list(self.profiles if allowed is None else allowed)

    def choose(self, name: str | None, allowed: Sequence[str] | None, param: str = "profile") -> Profile:
        """A key that may use a profile may use its demo too."""
        usable = self.usable(allowed)
        if name is None or name in usable:
            return self.profiles[name or usable[0]]
        name = without_demo(name)
        if name in usable:
            return self.profiles[name].demo()
        others = f"This key may use: {', '.join(usable)}"
        if name in self.profiles:
            message = f"{param}: the profile {name!r} is another key's. {others}"
            raise RequestError(message, param=param, code="profile_forbidden", status=403)
        raise RequestError(
            f"{param}: there is no profile {name[:100]!r}. {others}", param=param, code="unknown_profile"
        )

    def options(self, sent: object, allowed: Sequence[str] | None, mode: Mode | None = None) -> Abstention:
        """A request's `abstention`, under the profile that it names, or else its key's."""
        named = sent.get("profile") if isinstance(sent, dict) else None
        return self.choose(named if isinstance(named, str) else None, allowed, "abstention.profile").options(sent, mode)


def bad_entry(settings: Settings, where: Sequence[str | int], cause: str) -> KnowsvcError:
    names = [step for step in where if isinstance(step, str) and step != "[key]"]
    return KnowsvcError(f"{settings.config}: {'.'.join(names)}: {cause}")


class _EntryError(Exception):
    """A fault in the file. Its arguments are the entry's path, and the cause."""


def _text(settings: Settings) -> str:
    try:
        return settings.config.expanduser().read_text(encoding="utf-8-sig") if settings.config else ""
    except OSError as error:
        raise KnowsvcError(f"KNOWSVC_CONFIG: cannot read {settings.config}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise KnowsvcError(f"{settings.config}, line {line}: a TOML file must be UTF-8") from None


def _parsed(settings: Settings) -> Json:
    text = _text(settings)
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        cause = str(error).replace("at end of document", f"at its end, in line {len(text.splitlines())}")
        raise KnowsvcError(f"{settings.config} is not valid TOML: {cause}") from None


def _validated(model: type[_T], table: Json, *where: str) -> _T:
    try:
        return TypeAdapter(model).validate_python(table)
    except RequestError as error:  # Two options contradict each other.
        option, _, cause = str(error).removeprefix("abstention.").partition(" ")
        raise _EntryError((*where, option), cause) from None
    except ValidationError as error:
        # A misspelt key is also a missing one, and the spelling is the cause.
        first = min(error.errors(include_input=False), key=lambda each: each["type"] == "missing")
        cause = "unknown key" if first["type"] == "extra_forbidden" else first["msg"].removeprefix("Value error, ")
        raise _EntryError((*where, *first["loc"]), cause) from None


def _profile(name: str, table: _ProfileTable, settings: Settings) -> Profile:
    defaults = dict(table.model_extra or {})
    if "profile" in defaults:
        raise _EntryError(("profiles", name, "profile"), "a profile cannot name another")
    mode = _validated(Abstention, defaults, "profiles", name).mode
    if table.webhook_urls and not settings.webhook_key():
        raise _EntryError(("profiles", name, "webhook_urls"), "webhooks need KNOWSVC_WEBHOOK_SECRET to sign with")
    defaults.pop("mode", None)
    return Profile(
        name,
        mode or settings.mode,
        defaults,
        settings.audit_rate if table.audit_rate is None else table.audit_rate,
        table.reuse,
        settings.webhook_urls if table.webhook_urls is None else table.webhook_urls,
    )


def _keys(file: _File, profiles: list[str]) -> list[NamedKey]:
    keys = []
    holders: dict[str, str] = {}
    for name, table in file.keys.items():
        for profile in table.profiles or ():
            if profile not in profiles:
                cause = f"there is no profile {profile!r}, only {', '.join(profiles)}"
                raise _EntryError(("keys", name, "profiles"), cause)
        values = [os.environ.get(variable, "").strip() for variable in table.secret_env]
        secrets = [value for value in values if value]
        # The variables are not named, since a secret that was written there by mistake would reach the log.
        if not secrets:
            raise _EntryError(("keys", name, "secret_env"), "no environment variable that it names is set")
        for secret in secrets:
            if holders.setdefault(secret, name) != name:
                raise _EntryError(("keys", name, "secret_env"), f"the key {holders[secret]!r} has the same secret")
        allowed = tuple(dict.fromkeys(table.profiles)) if table.profiles else None
        keys.append(NamedKey(name, table.role, tuple(map(SecretStr, secrets)), allowed))
    return keys
