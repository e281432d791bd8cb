"""An answer in JSON."""

from knowsvc.tasks.base import Prompt, Task


class Fields(Task):
    """A request for JSON, or a judged tool call. Its answer is right if every field is."""

    name = "fields"

    def recognises(self, prompt: Prompt) -> bool:
        return prompt.schema is not None
