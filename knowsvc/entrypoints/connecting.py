"""Find the model that a command means: a server over HTTP, or the same app inside this process."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from typing import TYPE_CHECKING

import httpx

from knowsvc.common.client import Client, remote
from knowsvc.common.config import Config
from knowsvc.errors import KnowsvcError
from knowsvc.settings import Settings

if TYPE_CHECKING:
    from knowsvc.core.service import Service
    from knowsvc.engines.base import Engine
    from knowsvc.engines.encoders import OpenEncoders
    from knowsvc.releases.offline import Offline

logger = logging.getLogger(__name__)


@asynccontextmanager
async def embedded(settings: Settings) -> AsyncIterator[Client]:
    from knowsvc.core.startup import check_thinking
    from knowsvc.engines.local.engine import LocalEngine

    with closing(LocalEngine(settings)) as engine:
        await check_thinking(engine)
        async with in_process(engine, settings) as (client, _):
            yield client


@asynccontextmanager
async def in_process(
    engine: "Engine", settings: Settings, open_encoders: "OpenEncoders | None" = None
) -> AsyncIterator[tuple[Client, "Service"]]:
    from knowsvc.core.service import Service
    from knowsvc.engines.loaded_encoders import LoadedEncoders
    from knowsvc.entrypoints.api.app import create_app

    # Nothing listens, so there is nobody to keep out.
    private = settings.without_keys().model_copy(update={"host": "localhost", "max_in_flight": 2**31})
    service = Service(engine, private, open_encoders or LoadedEncoders)
    await service.releases.recover()
    transport = httpx.ASGITransport(create_app(service))
    async with httpx.AsyncClient(transport=transport, base_url="http://localhost", timeout=None) as http:
        yield Client(http), service


def local_profiles(settings: Settings, profile: str | None) -> list[str]:
    """The profiles of KNOWSVC_CONFIG, if that is set, for a command with no server. `profile` must be among them."""
    config = Config.load(settings.without_keys())
    if profile is not None and profile not in config.profiles:
        known = f"{settings.config} has {', '.join(config.profiles)}" if settings.config else "set KNOWSVC_CONFIG"
        raise KnowsvcError(f"--profile: there is no profile {profile!r}: {known}")
    return list(config.profiles) if settings.config else []


def offline(model: str | None = None, profile: str | None = None) -> "Offline":
    """The home's releases, with no server."""
    from knowsvc.releases.offline import Offline
    from knowsvc.releases.registry import Registry

    settings = Settings.load()
    return Offline(Registry(settings.home), model, profile, local_profiles(settings, profile))


def find_server(settings: Settings, url: str | None, model: str | None) -> str | None:
    """The server that a command's flags mean. With neither flag: the configured one, or one at the default address."""
    if url and model:
        raise KnowsvcError("Give --url or --model, not both")
    if model:
        return None
    if named := url or settings.url:
        return named
    url = f"http://127.0.0.1:{settings.port}"
    try:
        fields = httpx.get(f"{url}/ready", timeout=5, trust_env=False).json().keys()
    except (httpx.HTTPError, ValueError, AttributeError):
        return None
    # A server that is not ready says why, and must not be passed over for another model.
    return url if "release" in fields or "error" in fields else None


@asynccontextmanager
async def connect(url: str | None, model: str | None, profile: str | None = None) -> AsyncIterator[Client]:
    """The server at `url`, or `model` loaded here. With neither: a server if one answers, else the default model."""
    settings = Settings.load(model=model)
    server = find_server(settings, url, model)
    if profile and not server:
        local_profiles(settings, profile)
    if not (server or model):
        logger.warning("No server answers on port %d, so %s is loaded here", settings.port, settings.model)
    async with remote(server, settings.api_key) if server else embedded(settings) as client:
        yield client.for_profile(profile)
