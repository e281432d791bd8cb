"""What a task means is the task's own business: other code asks a `Task`, and never compares its name."""

import ast
from typing import get_args

import pytest

from knowsvc import tasks
from knowsvc.protocol import TaskName
from tests.support.servers import ROOT

NAMES = set(get_args(TaskName))
CONSTANTS = {name for name, value in vars(tasks).items() if isinstance(value, tasks.Task)}
MAY_COMPARE = (ROOT / "knowsvc/tasks", ROOT / "knowsvc/word_rules")
# The wire formats have parts of these names too. They are a task's only beside something that is called a task.
ALSO_OTHER_THINGS = {"choice", "reasoning", "fields"}


def names_a_task(node, names):
    if isinstance(node, ast.Tuple | ast.List | ast.Set):
        return any(names_a_task(each, names) for each in node.elts)
    if isinstance(node, ast.Attribute) and node.attr in ("name", "key"):
        return names_a_task(node.value, names)
    return getattr(node, "id", None) in CONSTANTS or (isinstance(node, ast.Constant) and node.value in names)


def comparisons(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Compare):
            sides = [node.left, *node.comparators]
        elif isinstance(node, ast.Match):
            values = (each for case in node.cases for each in ast.walk(case.pattern))
            sides = [node.subject, *(each.value for each in values if isinstance(each, ast.MatchValue))]
        else:
            continue
        is_about_a_task = any("task" in ast.unparse(side).lower() for side in sides)
        if any(names_a_task(side, NAMES if is_about_a_task else NAMES - ALSO_OTHER_THINGS) for side in sides):
            yield node.lineno


def test_nothing_outside_the_tasks_compares_a_tasks_name():
    paths = [path for package in ("knowsvc", "trainer") for path in (ROOT / package).rglob("*.py")]
    found = []
    for path in paths:
        if not any(map(path.is_relative_to, MAY_COMPARE)):
            found += [f"{path.relative_to(ROOT)}:{line}" for line in comparisons(path.read_text(encoding="utf-8"))]
    assert paths and found == []


@pytest.mark.parametrize(
    ("source", "is_found"),
    [
        ("row.task == 'choice'", True),
        ("name not in (None, 'chat')", True),
        ("each is RECALL", True),
        ("name != FIELDS.name", True),
        ("match task:\n case 'fields' | 'x': pass", True),
        ("part.kind == 'reasoning'", False),
        ("Question(task='recall')", False),
    ],
)
def test_every_way_to_compare_one_is_noticed(source, is_found):
    assert bool(list(comparisons(source))) == is_found
