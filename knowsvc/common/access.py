"""Whether a server may listen where it is told to, and who may then call it."""

import logging
import os
from collections import Counter
from typing import NamedTuple, Self

from knowsvc.common.addresses import is_loopback
from knowsvc.common.config import Config
from knowsvc.common.variables import unread_variables
from knowsvc.errors import KnowsvcError
from knowsvc.settings import Settings, check_key

logger = logging.getLogger(__name__)

_KEY_VARIABLES = ("KNOWSVC_API_KEYS", "KNOWSVC_REVIEWER_KEYS", "KNOWSVC_ADMIN_KEYS")


class Binding(NamedTuple):
    """Where a server listens."""

    address: str
    # Only programs on this machine can reach it.
    is_local: bool
    # vLLM's own `--api-key`, which guards only some routes.
    has_vllm_key: bool = False

    @classmethod
    def at(cls, host: str | None, unix_socket: str | None = None, *, has_vllm_key: bool = False) -> Self:
        if unix_socket:
            return cls(unix_socket, True, has_vllm_key)
        return cls(host or "every address", is_loopback(host), has_vllm_key)


def count_keys(settings: Settings, config: Config) -> Counter[str]:
    """How many keys each role has. A role with none is left out."""
    counts = Counter(app=len(settings.api_keys), reviewer=len(settings.reviewer_keys), admin=len(settings.admin_keys))
    return counts + Counter(key.role for key in config.keys)


def check_access(settings: Settings, binding: Binding) -> None:
    """Refuse a bad file of profiles, a key that nobody can send, and a server that is open by mistake."""
    config = Config.load(settings)
    _check_named_keys(config)
    if count_keys(settings, config) or binding.is_local or settings.allow_no_keys:
        return
    sentences = [f"No key is set, so anyone could call a server that listens on {binding.address}"]
    sentences += _likely_slips(settings, binding) + unread_variables(config)
    if settings.config:
        sentences.append(f"{settings.config} has no named key")
    sentences.append("Set KNOWSVC_API_KEYS, listen on 127.0.0.1, or set KNOWSVC_ALLOW_NO_KEYS=true if this is meant")
    raise KnowsvcError(". ".join(sentences))


def announce_access(settings: Settings, config: Config, binding: Binding) -> None:
    if counts := count_keys(settings, config):
        roles = ", ".join(f"{count} {role}" for role, count in counts.items())
        logger.info("Only callers with a key may call. Keys: %s", roles)
        return
    slips = _likely_slips(settings, binding)
    if binding.is_local:
        who = "any program on this machine may call"
    else:
        who = f"anyone who can reach this server on {binding.address} may call the routes for applications"
    level = logging.INFO if binding.is_local and not slips else logging.WARNING
    logger.log(level, ". ".join([f"No key is set, so {who}", *slips]))


def _check_named_keys(config: Config) -> None:
    for key in config.keys:
        try:
            for secret in key.secrets:
                check_key(secret)
        except ValueError as error:
            raise KnowsvcError(f"The secret of the key {key.name!r}: {error}") from None


def _likely_slips(settings: Settings, binding: Binding) -> list[str]:
    """Signs that the operator of a server with no key meant to give it one."""
    slips = [f"{name} is set, but empty" for name in _KEY_VARIABLES if name in os.environ]
    if settings.api_key:
        slips.append("KNOWSVC_API_KEY is only what commands send: a server reads KNOWSVC_API_KEYS")
    if binding.has_vllm_key:
        slips.append("vLLM's own --api-key does not count, since it leaves routes such as /invocations open")
    return slips
