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
    whole = (url if "://" in url else f"http://{url}").rstrip("/")
    try:
        parts = urlsplit(whole)
        return Address(whole.removesuffix("/v1"), whole if parts.path else f"{whole}/v1", is_loopback(parts.hostname))
    except ValueError as error:
        raise KnowsvcError(f"{url} is not a URL: {error}") from None


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False
