"""A choice among listed options or labels."""

from collections.abc import Sequence

from knowsvc.claims.parts import Part
from knowsvc.tasks import working
from knowsvc.tasks.base import Task
from knowsvc.tasks.layout import Layout
from knowsvc.tasks.results import chosen_option
from knowsvc.text.words import Span


class Choice(Task):
    """A request with options. Its answer is right if the option that it chooses is."""

    name = "choice"
    has_result = has_options = True

    def result_span(self, layout: Layout, answer: str) -> Span | None:
        chosen = chosen_option(answer, layout.options)
        return (chosen.start, chosen.end) if chosen else None

    def working(self, layout: Layout, answer: str, parts: Sequence[Part]) -> set[Part]:
        return set(working.restating(" ".join([layout.question, *layout.options]), answer, parts))


class Label(Choice):
    """A choice under a grammar that allows only the options."""

    is_structured = True

    @property
    def key(self) -> str:
        return "label"
