"""A claim from the model's own memory."""

from knowsvc.tasks.base import Task


class Recall(Task):
    """Any request that no other task takes. Its answer is right if it is true."""

    name = "recall"
    is_default = True

    def grade_of_the_rest(self, correct: bool) -> bool | None:
        """A model goes on about the subject of its answer, and knows that or does not."""
        return correct
