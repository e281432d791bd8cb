"""The key that we send to another server, which may quote it in an error."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import httpx
from pydantic import SecretStr

from knowsvc.errors import KnowsvcError


def bearer(key: SecretStr | None) -> httpx.Headers:
    headers = {"authorization": f"Bearer {key.get_secret_value()}"} if key else {}
    return httpx.Headers(headers, encoding="utf-8")


@contextmanager
def hiding_key(http: httpx.AsyncClient) -> Iterator[None]:
    """Take the client's key and password out of an error that the block raises."""
    try:
        yield
    except KnowsvcError as error:
        key = http.headers.get("authorization", "").removeprefix("Bearer ")
        for secret in filter(None, (key, http.base_url.password)):
            # A placeholder such as "x" is also a part of other words.
            error.args = (re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "[hidden]", str(error)),)
        raise
