"""An answer from passages."""

from knowsvc.tasks.base import Prompt, Task


class Grounded(Task):
    """A request with passages, even if they miss the question. Its answer is right if it follows from them."""

    name = "grounded"

    def recognises(self, prompt: Prompt) -> bool:
        return bool(prompt.passages)
