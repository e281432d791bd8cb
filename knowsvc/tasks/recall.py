"""A claim from the model's own memory."""

from knowsvc.tasks.base import Prompt, Task


class Recall(Task):
    """Any request that no other task takes. Its answer is right if it is true."""

    name = "recall"

    def recognises(self, prompt: Prompt) -> bool:
        return True
