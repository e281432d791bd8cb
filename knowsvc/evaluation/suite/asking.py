"""Put the suite to a model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from knowsvc.errors import KnowsvcError
from knowsvc.evaluation.asking.asker import Asker
from knowsvc.evaluation.asking.runner import CONCURRENCY, ask_all
from knowsvc.evaluation.questions import Question
from knowsvc.evaluation.questions.plan import Plan
from knowsvc.evaluation.rows import REFUSED, FailedRowsError, Row, failures, may_pass
from knowsvc.evaluation.suite import choices, lookups, passages, recall, records, sums, twins
from knowsvc.evaluation.suite.base import Family
from knowsvc.evaluation.suite.ladder import ROUNDS, Ladder
from knowsvc.protocol import Json

# Some families, and how many questions they give.
PARTS: list[tuple[Sequence[Family], int]] = [
    (recall.FAMILIES, 400),
    (passages.FAMILIES, 300),
    (twins.families("grounded"), 500),
    (lookups.FAMILIES, 100),
    (choices.FAMILIES, 120),
    (sums.FAMILIES, 80),
    (records.RECORDS, 60),
    (twins.families("fields"), 240),
    (records.CALLS, 40),
]
SIZE = sum(count for _, count in PARTS)
# How to ask for a fit.
PLAN = Plan(states=True, check=True, no_thinking=True)
# Where more of a round fail, the engine is at fault, and the next round would be chosen from too few grades.
_MOST_FAILED = 0.25


class SuiteAsker(Asker):
    """An asker that leaves a question ungraded where the engine takes no such request, as one with tools."""

    async def ask(self, question: Question, key: str, release: str) -> Row:
        try:
            return await super().ask(question, key, release)
        except KnowsvcError as error:
            # A question without those parts is refused for a cause that the operator must hear.
            parts = (question.tools, question.response_format, question.response, (question.messages or ())[1:])
            if not any(parts) or not (isinstance(error.__cause__, KnowsvcError) and error.__cause__.status == 400):
                raise
        asked = {"key": key, "question": question.question, "set": question.set, "task": question.task}
        verdict = {"confidence": None, "knows": False, "calibrated": False, "reason": REFUSED, "release": release}
        return Row.model_validate(asked | verdict | {"answers": [], "answer": "", "correct": None, "signals": {}})


@dataclass(frozen=True)
class Suite:
    """The suite, in place of a list of questions. It has as many of each task as its size allows."""

    size: int = SIZE
    seed: int = 0

    def __len__(self) -> int:
        return min(self.size, SIZE)


async def ask_suite(
    asker: Asker,
    suite: Suite,
    journals: Path,
    *,
    concurrency: int = CONCURRENCY,
    on_row: Callable[[Row], None] = lambda row: None,
) -> tuple[list[Row], Json]:
    """The rows, and the facts of the run. Saved rows give the same grades, so a second run resumes the first."""
    ladder, rows, runs = Ladder(PARTS, len(suite), suite.seed), list[Row](), []
    for number in range(ROUNDS):
        asked, about = await ask_all(
            asker, ladder.next_round(), journals / str(number), concurrency=concurrency, on_row=on_row
        )
        runs.append(about)
        if about["release"] != runs[0]["release"]:
            raise KnowsvcError(f"Release {about['release']} replaced {runs[0]['release']} during the run: run it again")
        if sum(may_pass(row.reason) for row in asked) > _MOST_FAILED * len(asked):
            raise FailedRowsError(f"The suite stopped in round {number + 1}, where {failures(asked)}")
        ladder.adapt(asked)
        rows += asked
    return rows, runs[0]
