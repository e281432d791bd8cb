"""How far the last training run has come. The trainer leaves it in the home, and the server shows it as metrics."""

import os
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, PositiveInt, ValidationError

_FILE = "training.json"


class Progress(BaseModel):
    format: Literal[1] = 1
    step: int
    steps: PositiveInt
    reward: float | None = None
    d_prime: float | None = None
    yes_ratio: float | None = None
    time: float

    @classmethod
    def read(cls, home: Path) -> Self | None:
        try:
            return cls.model_validate_json((home / _FILE).read_bytes())
        except (OSError, ValidationError):
            return None

    def write(self, home: Path) -> None:
        home.mkdir(parents=True, exist_ok=True)
        draft = home / f".{_FILE}.{os.getpid()}"
        draft.write_text(self.model_dump_json())
        draft.replace(home / _FILE)
