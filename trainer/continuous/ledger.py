"""What a continuous trainer remembers across restarts."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ValidationError

from knowsvc import KnowsvcError
from knowsvc.training import replacing
from knowsvc.training.data import Question, is_held_out, question_hash
from trainer.continuous.probation import Probation

_FILE = "ledger.json"
# Each look at the same rows is another chance for a useless candidate. So a held-out question meets this many gates and
# is then retired, and each gate is held at this part of the level: all its looks together stay within that level.
GATES_PER_QUESTION = 3


class Ledger(BaseModel):
    format: Literal[1] = 1
    rounds: int = 0
    # The last round was begun and has not ended. Its questions are in its folder.
    in_round: bool = False
    # The ids of the labels that a round has had.
    used: set[str] = set()
    # The hashes of the last round's questions that were random audits.
    audited: set[str] = set()
    # By a held-out question's hash, the gates that it has met.
    gates: dict[str, int] = {}
    probation: Probation | None = None

    @classmethod
    def open(cls, folder: Path) -> Self:
        try:
            return cls.model_validate_json((folder / _FILE).read_bytes())
        except FileNotFoundError:
            return cls()
        except ValidationError:
            raise KnowsvcError(f"{folder / _FILE} is damaged, or from a newer knowsvc. Give another --out") from None

    def save(self, folder: Path) -> None:
        with replacing(folder / _FILE) as draft:
            draft.write_text(self.model_dump_json(), encoding="utf-8")

    def unspent(self, questions: Iterable[Question]) -> list[Question]:
        return [each for each in questions if self.gates.get(question_hash(each.question), 0) < GATES_PER_QUESTION]

    def spend(self, questions: Iterable[Question]) -> None:
        for name in {question_hash(each.question) for each in questions if is_held_out(each.question)}:
            self.gates[name] = self.gates.get(name, 0) + 1
