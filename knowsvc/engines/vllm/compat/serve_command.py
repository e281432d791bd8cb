"""See the arguments of `vllm serve` before the model loads. vLLM calls an endpoint plugin only after that."""

import sys
from argparse import Namespace
from collections.abc import Callable
from typing import Any


def validate_with(check: Callable[[Namespace], None]) -> None:
    # An engine's or a worker's process has no command line, and need not import one.
    if "vllm.entrypoints.cli.serve" not in sys.modules:
        return
    from vllm.entrypoints.cli.serve import ServeSubcommand

    own_validation = ServeSubcommand.validate

    def validate(command: Any, args: Namespace) -> None:
        check(args)
        own_validation(command, args)

    ServeSubcommand.validate = validate
