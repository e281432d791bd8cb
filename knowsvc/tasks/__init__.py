"""The kinds of request: how each is recognised, and what its claims are held against."""

from knowsvc.protocol import TaskName
from knowsvc.tasks.base import Prompt, Task
from knowsvc.tasks.choice import Choice, Label
from knowsvc.tasks.fields import Fields
from knowsvc.tasks.grounded import Grounded
from knowsvc.tasks.layout import Layout
from knowsvc.tasks.reasoning import Reasoning
from knowsvc.tasks.recall import Recall

__all__ = [
    "BY_KEY",
    "FIELDS",
    "GROUNDED",
    "RECALL",
    "TASKS",
    "Layout",
    "Prompt",
    "Task",
    "is_chat",
    "task_of",
    "task_of_prose",
]

FIELDS, CHOICE, LABEL = Fields(), Choice(), Label()
GROUNDED, REASONING, RECALL = Grounded(), Reasoning(), Recall()
# `chat` is not here, because the reply decides it and not the prompt.
TASKS: dict[TaskName, Task] = {task.name: task for task in (FIELDS, CHOICE, GROUNDED, REASONING, RECALL)}
BY_KEY = {task.key: task for task in (*TASKS.values(), LABEL)}


def task_of(name: TaskName | None, *, has_labels: bool = False) -> Task:
    """`has_labels` says that a grammar allows only the listed choices."""
    task = TASKS.get(name or RECALL.name, RECALL)
    return LABEL if task.has_options and has_labels else task


def task_of_prose(layout: Layout) -> Task:
    """That of the sentences around an option, a sum or a call."""
    return GROUNDED if layout.passages else RECALL


def is_chat(name: str | None) -> bool:
    """Whether this is the task of a reply that claims nothing."""
    return name == "chat"
