"""The HTTP client with which commands call a server."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from urllib.parse import quote, urlencode

import httpx
from pydantic import SecretStr
from tenacity import retry, retry_if_exception, stop_after_attempt, wait_exponential, wait_random

from knowsvc.common.addresses import printable_url, split_url
from knowsvc.common.credentials import bearer, hiding_key
from knowsvc.errors import KnowsvcError
from knowsvc.protocol import Json

# An answer may wait long in a busy server's queue.
_TIMEOUT = httpx.Timeout(None, connect=10)
_MEMBERS = "internal/members"


class Client:
    """A server as one profile sees it. With no `profile`, that is the key's default."""

    def __init__(self, http: httpx.AsyncClient, api_root: str = "v1", profile: str | None = None) -> None:
        self.profile = profile
        self._http = http
        self._api_root = api_root

    def for_profile(self, profile: str | None) -> "Client":
        return Client(self._http, self._api_root, profile)

    async def complete(self, request: Json) -> Json:
        return await self._call_with_retries("POST", f"{self._api_root}/chat/completions", self._own(request))

    async def score(self, request: Json, response: str) -> Json:
        return await self._call_with_retries(
            "POST", f"{self._api_root}/replies/score", {**self._own(request), "response": response}
        )

    async def ready(self) -> Json:
        return await self._call("GET", "ready")

    async def is_knowsvc(self) -> bool:
        try:
            return "release" in await self.ready()
        except KnowsvcError:
            return False

    async def releases(self) -> Json:
        return await self._call("GET", _with_query("v1/releases", profile=self.profile))

    async def release(self, release_id: str) -> Json:
        return await self._call("GET", f"v1/releases/{quote(release_id, safe='')}")

    async def promote(self, release_id: str, *, profile: str | None = None, force: bool = False) -> Json:
        """Unless `profile` names another, a refit is promoted for the one that it was fitted for."""
        path = f"v1/releases/{quote(release_id, safe='')}/promote"
        return await self._call("POST", _with_query(path, profile=profile, force=force))

    async def rollback(self) -> Json:
        return await self._call("POST", _with_query("v1/releases/rollback", profile=self.profile))

    async def feedback(self, completion_id: str, correct: bool) -> Json:
        return await self._call("POST", "v1/feedback", {"completion_id": completion_id, "correct": correct})

    async def open_items(self) -> list[Json]:
        path = partial(_with_query, "v1/reviews", status="open", profile=await self.profile_name())
        return await all_pages(lambda limit, after: self._call("GET", path(limit=limit, after=after)))

    async def resolve(self, review_id: str, correct: bool) -> Json:
        return await self._call("POST", f"v1/reviews/{review_id}/resolve", {"correct": correct})

    async def profile_name(self) -> str:
        return self.profile or str((await self._call("GET", "v1/profiles"))["data"][0]["id"])

    async def queue(self) -> Json:
        return await self._call("GET", _with_query("v1/queue", profile=await self.profile_name()))

    async def labels(self) -> list[Json]:
        path = partial(_with_query, "v1/labels", profile=await self.profile_name())
        return await all_pages(lambda limit, after: self._call("GET", path(limit=limit, after=after)))

    async def calibration(self, days: float | None = None) -> Json:
        return await self._call("GET", _with_query("v1/calibration", days=days, profile=self.profile))

    async def record(self, request: Json) -> Json:
        root = "internal" if self._api_root == "v1" else self._api_root
        return await self._call_with_retries("POST", f"{root}/recordings", self._own(request))

    async def diagnose(self) -> Json:
        return await self._call("GET", "internal/diagnosis")

    async def why_no_states(self) -> str | None:
        reason: str | None = (await self._call("GET", "internal/recordings"))["no_states"]
        return reason

    async def training_room(self) -> Json:
        return await self._call("GET", _MEMBERS)

    @asynccontextmanager
    async def member(self, member_id: str, release_id: str, meta_prompt: str | None = None) -> AsyncIterator["Client"]:
        """A client whom that member of the home answers. The server unloads by itself one that we cannot."""
        root = f"{_MEMBERS}/{member_id}"
        try:
            await self._call_with_retries("PUT", root, {"release": release_id, "meta_prompt": meta_prompt})
            yield Client(self._http, root, self.profile)
        finally:
            with suppress(KnowsvcError):
                await self._call("DELETE", root)

    async def reference(self) -> Json:
        """The reference logprobs of the member that this client speaks to."""
        return await self._call("GET", f"{self._api_root}/reference")

    def _own(self, request: Json) -> Json:
        if self.profile is None:
            return request
        return request | {"abstention": {"profile": self.profile, **request.get("abstention", {})}}

    @retry(
        retry=retry_if_exception(lambda error: isinstance(error, KnowsvcError) and error.status == 429),
        wait=wait_exponential(max=10) + wait_random(0, 1),
        stop=stop_after_attempt(16),
        reraise=True,
    )
    async def _call_with_retries(self, method: str, path: str, body: Json) -> Json:
        """A busy server is asked again, for about two minutes."""
        return await self._call(method, path, body)

    async def _call(self, method: str, path: str, body: Json | None = None) -> Json:
        try:
            response = await self._http.request(method, path, json=body)
        except httpx.TransportError as error:
            message = f"No answer from {printable_url(str(self._http.base_url))}: {str(error) or type(error).__name__}"
            raise KnowsvcError(message, code="unreachable") from error
        with hiding_key(self._http):
            return _read(response)


def _read(response: httpx.Response) -> Json:
    try:
        reply: Json = response.json()
        if response.is_success:
            return reply
        message, code = reply["error"]["message"], reply["error"].get("code")
    except (ValueError, KeyError, TypeError):
        url = printable_url(str(response.url))
        raise KnowsvcError(f"{url} answered {response.status_code}, and not as knowsvc does") from None
    hint = ". Commands send KNOWSVC_API_KEY" if response.status_code in (401, 403) else ""
    raise KnowsvcError(message + hint, code=code, status=response.status_code)


def _with_query(path: str, **parameters: object) -> str:
    query = urlencode({name: value for name, value in parameters.items() if value})
    return f"{path}?{query}" if query else path


async def all_pages(page: Callable[[int, str], Awaitable[Json]]) -> list[Json]:
    items: list[Json] = []
    while True:
        listed = await page(1000, items[-1]["id"] if items else "")
        items += listed["data"]
        if not listed["has_more"]:
            return items


class _Connections(httpx.AsyncBaseTransport):
    """A client for each request in flight. httpx's one pool polls all its connections for every request."""

    def __init__(self, *, trust_env: bool) -> None:
        tls = httpx.create_ssl_context(trust_env=trust_env)
        limits = httpx.Limits(keepalive_expiry=2)
        self._open = partial(httpx.AsyncClient, verify=tls, limits=limits, trust_env=trust_env)
        self._idle: list[httpx.AsyncClient] = []

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        http = self._idle.pop() if self._idle else self._open()
        try:
            return await http.send(request)
        finally:
            self._idle.append(http)

    async def aclose(self) -> None:
        for http in self._idle:
            await http.aclose()


@asynccontextmanager
async def remote(
    url: str, key: SecretStr | None, profile: str | None = None, *, any_api: bool = False
) -> AsyncIterator[Client]:
    """A client of the server at `url`. With `any_api`, a path in it is the root of an OpenAI-compatible API."""
    base, api_root, local = split_url(url)
    transport = _Connections(trust_env=not local)
    async with httpx.AsyncClient(base_url=base, headers=bearer(key), timeout=_TIMEOUT, transport=transport) as http:
        yield Client(http, api_root) if any_api else Client(http, profile=profile)
