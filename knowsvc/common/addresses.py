"""Servers' addresses, as people write them."""

import ipaddress
from typing import NamedTuple
from urllib.parse import urlsplit

from knowsvc.errors import KnowsvcError


class Address(NamedTuple):
    # Without a final /v1.
    base: str
    # What comes before /chat/completions: the URL itself where it has a path, and otherwise /v1 on it.
    api_root: str
    # No proxy in the environment is meant for it.
    is_local: bool


def split_url(url: str) -> Address:
    import httpx  # `--help` imports this module.

    whole = url.strip().rstrip("/")
    if "://" not in whole:
        whole = f"http://{whole}"
    try:
        parts = urlsplit(whole)
        httpx.URL(whole)
    except (ValueError, httpx.InvalidURL):  # Their texts may quote a password.
        advice = "check its host and port, and percent-encode any password"
        raise KnowsvcError(f"{printable_url(whole)!r} is not a URL: {advice}") from None
    return Address(whole.removesuffix("/v1"), whole if parts.path else f"{whole}/v1", is_loopback(parts.hostname))


def printable_url(url: str) -> str:
    """The URL without its user, password and query. It need not be valid."""
    scheme, separator, rest = url.strip().partition("://")
    if not separator:
        scheme, rest = "", scheme
    after_password = rest.rpartition("@")[2]
    return scheme + separator + after_password.partition("?")[0]


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False
