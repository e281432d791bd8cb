"""An answer in JSON."""

from knowsvc.tasks.base import Task


class Fields(Task):
    """A request for JSON, or a judged tool call. Its answer is right if every field is."""

    name = "fields"
    reads_sources = has_leaves = is_structured = True
