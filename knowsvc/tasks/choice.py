"""A choice among listed options or labels."""

from knowsvc.tasks.base import Prompt, Task
from knowsvc.text.options import chosen_option
from knowsvc.text.words import Span


class Choice(Task):
    """A request with options. Its answer is right if the option that it chooses is."""

    name = "choice"

    def recognises(self, prompt: Prompt) -> bool:
        return bool(prompt.options)

    def result_span(self, prompt: Prompt, answer: str) -> Span | None:
        chosen = chosen_option(answer, prompt.options)
        return (chosen.start, chosen.end) if chosen else None
