"""A calculation or a worked solution."""

from knowsvc.tasks.base import Prompt, Task
from knowsvc.text.calculations import is_calculation
from knowsvc.text.numbers import final_answer
from knowsvc.text.words import Span


class Reasoning(Task):
    """A sum, an equation or a word problem. Its answer is right if the final result is, whatever the working."""

    name = "reasoning"

    def recognises(self, prompt: Prompt) -> bool:
        return is_calculation(prompt.question)

    def result_span(self, prompt: Prompt, answer: str) -> Span | None:
        return final_answer(answer, prompt.question)
