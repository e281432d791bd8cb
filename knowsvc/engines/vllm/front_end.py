"""Of vLLM's ways to serve, only its Python HTTP server loads the plugin. The others have no verdicts and no keys."""

import os
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from knowsvc.common.access import Binding, check_access
from knowsvc.errors import KnowsvcError
from knowsvc.settings import Settings


@contextmanager
def stopping_the_start() -> Iterator[None]:
    """Inside vLLM, end the process with one line."""
    try:
        yield
    except KnowsvcError as error:
        raise SystemExit(f"knowsvc: {error}") from None


def check_command(arguments: Sequence[str]) -> None:
    """Refuse the front ends that vLLM chooses without its parser."""
    if os.environ.get("VLLM_USE_RUST_FRONTEND", "0").strip() != "0":
        raise _without_plugin("VLLM_USE_RUST_FRONTEND")
    if "--omni" in arguments:
        raise _without_plugin("--omni")


def check_arguments(args: Namespace) -> None:
    """Check what `vllm serve` has parsed from its flags and its `--config` file."""
    if args.grpc:
        raise _without_plugin("--grpc")
    has_front_end = not args.headless and (args.api_server_count is None or args.api_server_count > 0)
    if has_front_end:
        check_access(Settings.load(), binding_of(args))
    elif not (args.node_rank or args.data_parallel_start_rank):
        # A further node only works for the first one, which has the front end.
        raise _without_plugin("--headless or --api-server-count 0 on the first node")


def binding_of(args: Namespace) -> Binding:
    return Binding.at(args.host, args.uds, has_vllm_key=bool(args.api_key or os.environ.get("VLLM_API_KEY")))


def _without_plugin(option: str) -> KnowsvcError:
    return KnowsvcError(f"With {option}, vLLM would serve with no verdicts and none of knowsvc's keys: leave it out")
