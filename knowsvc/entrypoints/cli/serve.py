"""`knowsvc serve`."""

import asyncio
import json
import logging
import os
import socket
import sys
from typing import Annotated, Any, Literal

import typer

from knowsvc.common import extras
from knowsvc.common.access import Binding, announce_access, check_access, count_keys
from knowsvc.common.config import Config
from knowsvc.entrypoints.cli.console import out
from knowsvc.errors import KnowsvcError
from knowsvc.settings import EngineName, Settings

# With any of these, only vLLM can tell where the tokenizer and its template come from.
_OWN_TOKENIZER = (
    "--chat-template",
    "--config",
    "--download",
    "--hf-",
    "--load",
    "--revision",
    "--tokenizer",
    "--trust",
)


def serve(
    context: typer.Context,
    model: Annotated[str | None, typer.Argument(help="A name on the model hub, or a folder.")] = None,
    engine: Annotated[EngineName | None, typer.Option(help="auto is vLLM where it is installed.")] = None,
    upstream: Annotated[str | None, typer.Option(help="The running server that the remote engine fronts.")] = None,
    host: Annotated[str | None, typer.Option(show_default="127.0.0.1")] = None,
    port: Annotated[int | None, typer.Option(show_default="8000")] = None,
    adapters: Annotated[
        Literal["meta", "all"] | None,
        typer.Option(help="On vLLM, all keeps room for the LoRA adapters of `--scope adapter` and RLMF."),
    ] = None,
    hidden_states: Annotated[
        bool | None,
        typer.Option(
            "--hidden-states/--no-hidden-states", help="On vLLM, read hidden states for probes.", show_default="on"
        ),
    ] = None,
) -> None:
    """Serve a model. Arguments after `--` go to `vllm serve`."""
    on_vllm = {"adapters": adapters, "hidden_states": hidden_states}
    settings = Settings.load(model=model, engine=engine, upstream=upstream, host=host, port=port, **on_vllm)
    if settings.upstream and settings.engine == "auto":
        settings = settings.model_copy(update={"engine": "remote"})
    if upstream and settings.engine != "remote":
        raise KnowsvcError(f"--upstream has no effect on --engine {settings.engine}")
    if settings.engine == "remote" and adapters:
        raise KnowsvcError("--adapters has no effect on --engine remote")
    vllm_arguments: list[str] = context.obj or []
    if settings.engine == "vllm":
        extras.require("vLLM", "vllm")
    if settings.engine in ("auto", "vllm") and extras.is_installed("vLLM"):
        _become_vllm(settings, vllm_arguments)
    elif vllm_arguments:
        raise KnowsvcError(f"Only --engine vllm can use vLLM's arguments: {' '.join(vllm_arguments)}")
    else:
        check_access(settings, Binding.at(settings.host))
        with _bind(settings) as listener:
            asyncio.run(_serve_alone(settings, listener))


async def _serve_alone(settings: Settings, listener: socket.socket) -> None:
    import uvicorn

    from knowsvc.common.logs import log_as_json
    from knowsvc.core.service import Service
    from knowsvc.engines.factory import open_engine
    from knowsvc.entrypoints.api.app import create_app

    logging.getLogger("knowsvc").setLevel(logging.INFO)
    options: dict[str, Any] = {"timeout_graceful_shutdown": settings.shutdown_seconds}
    if settings.log_format == "json":
        os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"
        log_as_json(logging.getLogger())
        options |= {"log_config": None, "log_level": "info"}
    if settings.engine in ("auto", "local") and settings.log_format == "text":
        out.print(f"Loading {settings.model} on the local engine")
    async with open_engine(settings) as engine:
        service = Service(engine, settings)
        await service.start()
        announce_access(settings, service.config, Binding.at(settings.host))
        listener.listen()
        _print_example(settings, "Ready. Ask it something:")
        await uvicorn.Server(uvicorn.Config(create_app(service), **options)).serve([listener])


def _become_vllm(settings: Settings, arguments: list[str]) -> None:
    from knowsvc.engines.hub import load_tokenizer
    from knowsvc.engines.vllm import launch
    from knowsvc.releases.registry import Registry

    launch.check(settings, arguments)
    # vLLM would report these minutes later, and with a traceback.
    _bind(settings).close()
    if not any(argument.replace("_", "-").startswith(_OWN_TOKENIZER) for argument in arguments):
        load_tokenizer(settings.model)
    _print_example(settings, "Starting vLLM. Once it is up, ask it something:")
    command = launch.command(settings, arguments, Registry(settings.home).adapters())
    os.execve(sys.executable, command, os.environ | launch.environment())


def _bind(settings: Settings) -> socket.socket:
    """Claim the port before the model loads."""
    listener = socket.socket(socket.AF_INET6 if ":" in settings.host else socket.AF_INET, proto=socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((settings.host, settings.port))
    except OSError as error:
        listener.close()
        address = f"{settings.host}:{settings.port}"
        raise KnowsvcError(f"Cannot listen on {address}: {error.strerror}. Set another --host or --port") from None
    return listener


def _print_example(settings: Settings, headline: str) -> None:
    if settings.log_format == "json":
        return
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)
    if ":" in host:
        host = f"[{host}]"
    url = f"http://{host}:{settings.port}"
    guarded = count_keys(settings, Config.load(settings))
    key = ' -H "Authorization: Bearer $KNOWSVC_API_KEY"' if guarded else ""
    body = {"messages": [{"role": "user", "content": "What is the capital of France?"}], "temperature": 0}
    out.print(f"\n{headline}\n", style="bold")
    out.print(
        f"  curl {url}/v1/chat/completions -H 'Content-Type: application/json'{key} \\\n    -d '{json.dumps(body)}'\n"
    )
    out.print(f"Or try it in a browser at {url}/playground. Reviewers work at {url}/review\n")
