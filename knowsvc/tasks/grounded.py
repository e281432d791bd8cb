"""An answer from passages."""

from collections.abc import Callable

from knowsvc.tasks.base import Prompt, Task
from knowsvc.text.words import Span


class Grounded(Task):
    """A request with passages, even if they miss the question. Its answer is right if it follows from them."""

    name = "grounded"

    def recognises(self, prompt: Prompt) -> bool:
        return bool(prompt.passages)

    def claims(self, prompt: Prompt, answer: str, is_supported: Callable[[Span], bool]) -> list[list[Span]]:
        """Its first sentence, which must answer the question, and each later one that the passages do not support."""
        spans = self.deciding_spans(prompt, answer)
        # A sentence that ends in a colon only leads in to a list.
        stating = [span for span in spans if not answer[slice(*span)].rstrip("*_").endswith((":", "："))] or spans
        return [stating[:1], *([span] for span in stating[1:] if not is_supported(span))]
