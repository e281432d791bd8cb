"""A calculation or a worked solution."""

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
