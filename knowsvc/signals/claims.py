"""A reply's claims. A sentence, a leaf and an option are all one kind of thing from here on."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

from knowsvc.chat.draft import Draft
from knowsvc.chat.leaves import Leaf
from knowsvc.claims import statements
from knowsvc.claims.outline import Outline
from knowsvc.claims.parts import Part
from knowsvc.tasks import FIELDS, Layout, Task, task_of_prose
from knowsvc.text.words import Span

_INNER_CAPITAL = re.compile(r"(?<=[a-z])(?=[A-Z])")


@dataclass(frozen=True, eq=False)
class Claim:
    # Its place among the reply's claims.
    index: int
    task: Task
    # What it says, in words that stand alone. It is empty where it cannot be put so.
    statement: str
    # In the text that the draft's tokens spell: all of it, and its option or its result.
    span: Span
    result: Span | None = None
    # It stands as the answer, so it must answer what was asked.
    is_answer: bool = False
    is_cut_off: bool = False
    part: Part | None = None
    leaf: Leaf | None = None
    # The name of the tool whose call it is part of.
    tool: str | None = None


def of_prose(task: Task, layout: Layout, draft: Draft, outline: Outline) -> list[Claim]:
    answer, shift = draft.answer, draft.answer_offset
    scored = set(outline.scored)
    parts = [part for part in outline.parts if (part.start, part.end) in scored]
    said = statements.of_parts(answer, outline.parts, has_sources=bool(layout.passages))
    result = task.result_span(layout, answer)
    answering = _holding(parts, result)
    working = task.working(layout, answer, parts) - {answering}
    cut = outline.parts[-1] if draft.cut_off and outline.parts else None
    if cut in working and not task.has_options:  # A sum that is still being worked out has no result yet.
        cut = answering
    claims = []
    for index, part in enumerate(part for part in parts if part not in working):
        is_answer = part == answering
        claim = Claim(
            index,
            task_of_prose(layout) if task.has_result and not is_answer else task,
            said[part],
            span=(part.start + shift, part.end + shift),
            result=(result[0] + shift, result[1] + shift) if result and is_answer else None,
            is_answer=is_answer,
            is_cut_off=part == cut,
            part=part,
        )
        claims.append(claim)
    return claims


def of_label(task: Task, draft: Draft) -> list[Claim]:
    span = (draft.answer_offset, draft.answer_offset + len(draft.answer))
    return [Claim(0, task, f"The answer is {draft.answer}.", span, is_answer=True, part=Part(0, len(draft.answer)))]


def of_leaves(leaves: Sequence[Leaf]) -> list[Claim]:
    """A leaf that the request dictated claims nothing."""
    by_path = {leaf.path: leaf for leaf in leaves}
    tools = [leaf.key for leaf in leaves if leaf.kind == "tool"]
    firsts: dict[str, Leaf] = {}
    claims: list[Claim] = []
    for leaf in by_path.values():
        first = firsts.setdefault(leaf.path.rpartition("/")[0], leaf)
        if leaf.span is None:
            continue
        steps = leaf.path.split("/")[1:]
        if tools:
            statement, tool = _of_argument(leaf, first, steps, tools), tools[int(steps[0])]
        else:
            statement, tool = _statement(leaf, first, steps), None
        claims.append(Claim(len(claims), FIELDS, statement, leaf.span, leaf=leaf, tool=tool))
    return claims


def in_words(name: str) -> str:
    """A property's name, as in "due date" for `dueDate` or `due_date`."""
    return _INNER_CAPITAL.sub(" ", name).replace("_", " ").lower()


def _holding(parts: Sequence[Part], result: Span | None) -> Part | None:
    """The part that holds the result. Without a result, the first one answers."""
    for part in parts:
        if result and part.start < result[1] and result[0] < part.end:
            return part
    return parts[0] if parts else None


def _of_argument(leaf: Leaf, first: Leaf, steps: Sequence[str], tools: Sequence[str]) -> str:
    """No source says that a tool is the right one, or that an argument is not needed."""
    if leaf.kind != "value" or leaf.is_empty:
        return ""
    call, _, *inner = steps
    is_one_of_several = tools.count(tools[int(call)]) > 1
    return _statement(leaf, first, [call, *inner] if is_one_of_several else inner)


def _statement(leaf: Leaf, first: Leaf, steps: Sequence[str]) -> str:
    """`first` is the first leaf of the same object. In a list of objects, that says which one is meant."""
    if leaf is not first and len(steps) > 1 and steps[-2].isdigit() and not first.is_empty:
        name = f"{in_words(leaf.key)} of {first.value}"
    else:
        name = " ".join(in_words(step) for step in steps if not step.isdigit()) or "value"
    if leaf.is_empty:
        return f"No {name} is given."
    if isinstance(leaf.value, bool):
        return f"{name.capitalize()}: {'yes' if leaf.value else 'no'}."
    value = leaf.value if isinstance(leaf.value, str) else json.dumps(leaf.value)
    return f"The {name} is {value}."
