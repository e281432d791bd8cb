"""The kinds of request: how each is recognised, and which parts of a reply carry its claim."""

from knowsvc.protocol import TaskName
from knowsvc.tasks.base import Prompt, Task
from knowsvc.tasks.choice import Choice
from knowsvc.tasks.fields import Fields
from knowsvc.tasks.grounded import Grounded
from knowsvc.tasks.reasoning import Reasoning
from knowsvc.tasks.recall import Recall

__all__ = ["TASKS", "Prompt", "Task", "detect"]

# Where several fit, the first one counts. `chat` is not here, because the reply decides it and not the prompt.
TASKS: dict[TaskName, Task] = {task.name: task for task in (Fields(), Choice(), Grounded(), Reasoning(), Recall())}


def detect(prompt: Prompt) -> Task:
    return next(task for task in TASKS.values() if task.recognises(prompt))
