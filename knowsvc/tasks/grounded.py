"""An answer from passages."""

from collections.abc import Callable, Sequence

from knowsvc.tasks.base import Prompt, Task
from knowsvc.text.words import Span


class Grounded(Task):
    """A request with passages, even if they miss the question. Its answer is right if it follows from them."""

    name = "grounded"

    def recognises(self, prompt: Prompt) -> bool:
        return bool(prompt.passages)

    def claims(
        self, prompt: Prompt, answer: str, scored: Sequence[Span], is_supported: Callable[[Span], bool]
    ) -> list[list[Span]]:
        """Its first claim, which must answer the question, and each later one that the passages do not support."""
        return [list(scored[:1]), *([span] for span in scored[1:] if not is_supported(span))]
