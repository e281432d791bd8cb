"""A calculation or a worked solution."""

from knowsvc.tasks.base import Task
from knowsvc.tasks.layout import Layout
from knowsvc.text.words import Span
from knowsvc.word_rules.text.numbers import final_answer


class Reasoning(Task):
    """A sum, an equation or a word problem."""

    name = "reasoning"
    has_result = True

    def result_span(self, layout: Layout, answer: str) -> Span | None:
        return final_answer(answer, layout.question)
