"""The gate's broad questions: some of the suite's, which show what a release loses beyond the run's own subject."""

from collections.abc import Collection

from knowsvc.common.identity import digest
from knowsvc.evaluation.questions import Question
from knowsvc.evaluation.split import question_hash
from knowsvc.evaluation.suite.asking import PARTS
from knowsvc.evaluation.suite.ladder import ROUNDS, Ladder
from knowsvc.protocol import TaskName

SIZE = 200
# The other tasks need long replies, or an engine that takes schemas and tools.
_TASKS = {"recall", "grounded", "choice"}
# No calibration was fitted on this draw.
_SEED = 1000


def broad_questions(tasks: Collection[TaskName], seen: Collection[str]) -> list[Question]:
    """Shuffled, and without those whose hashes are `seen`."""
    parts = [(families, share) for families, share in PARTS if families[0].task in _TASKS.intersection(tasks)]
    ladder = Ladder(parts, SIZE, _SEED)
    drawn = [question for _ in range(ROUNDS) for question in ladder.next_round()]
    unseen = [question for question in drawn if question_hash(question.question) not in seen]
    return sorted(unseen, key=lambda question: digest(question.question))
