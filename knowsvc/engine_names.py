"""What `--engine` can be. It stands apart from the settings so that `--help` need not import pydantic."""

from typing import Literal

EngineName = Literal["auto", "local", "vllm", "remote"]
