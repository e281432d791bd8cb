"""A calculation or a worked solution."""

from collections.abc import Sequence

from knowsvc.claims.parts import Part
from knowsvc.tasks import working
from knowsvc.tasks.base import Task
from knowsvc.tasks.layout import Layout
from knowsvc.tasks.results import final_number
from knowsvc.text.words import Span


class Reasoning(Task):
    """A sum, an equation or a word problem."""

    name = "reasoning"
    has_result = is_calculation = True

    def result_span(self, layout: Layout, answer: str) -> Span | None:
        return final_number(answer, layout.question)

    def working(self, layout: Layout, answer: str, parts: Sequence[Part]) -> set[Part]:
        found = set(working.restating(layout.question, answer, parts))
        for part, is_worked_out in working.calculating(layout.question, answer, parts):
            if is_worked_out:
                found.add(part)
            else:
                found.discard(part)
        return found
