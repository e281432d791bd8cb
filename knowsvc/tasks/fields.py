"""An answer in JSON."""

from knowsvc.tasks.base import Prompt, Task


class Fields(Task):
    """A request for JSON. Its answer is right if every field is."""

    name = "fields"

    def recognises(self, prompt: Prompt) -> bool:
        """Never: `response_format` asks for JSON, and the prompt's words do not."""
        return False
