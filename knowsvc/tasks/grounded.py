"""An answer from passages."""

from knowsvc.tasks.base import Task


class Grounded(Task):
    """A request with passages, even if they miss the question. Its answer is right if it follows from them."""

    name = "grounded"
    reads_sources = True

    def grade_of_the_rest(self, correct: bool) -> bool | None:
        """A wrong answer is often followed by a true quotation, and a right one by an invention."""
        return None
