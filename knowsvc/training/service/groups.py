"""Ask questions in fixed groups, so that a row is the same whether or not its run was stopped."""

from collections.abc import Sequence

from knowsvc.common.client import Client
from knowsvc.evaluation.asking.asker import Asker
from knowsvc.evaluation.asking.runner import row_keys
from knowsvc.evaluation.questions import Question
from knowsvc.evaluation.questions.plan import Plan
from knowsvc.evaluation.rows import Row
from knowsvc.training.data import Grading
from knowsvc.training.service.session import Session


class GroupAsker(Asker):
    """For one question at a time, in order. It asks that question's whole group, even those that have a saved row."""

    def __init__(
        self, client: Client, plan: Plan, grading: Grading, session: Session, questions: Sequence[Question], size: int
    ) -> None:
        super().__init__(client, plan, grading.grader, grading.agreement)
        self._session = session
        self._rows: dict[str, Row] = {}
        self._groups: dict[str, dict[str, Question]] = {}
        keyed = list(zip(row_keys(questions), questions, strict=True))
        for start in range(0, len(keyed), size):
            group = dict(keyed[start : start + size])
            self._groups |= dict.fromkeys(group, group)

    async def ask(self, question: Question, key: str, release: str) -> Row:
        if key not in self._rows:
            group, ask_one = self._groups[key], super().ask
            rows = await self._session.in_lockstep(ask_one(each, own_key, release) for own_key, each in group.items())
            self._rows = dict(zip(group, rows, strict=True))
        return self._rows[key]
