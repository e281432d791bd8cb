"""Grading a JSON reply, field by field."""

import json
import re
from collections.abc import Iterator, Mapping
from itertools import zip_longest

from knowsvc.chat.leaves import is_empty, pointer
from knowsvc.evaluation.grading.values import leaves, same_value
from knowsvc.protocol import Json

_OPENING = re.compile(r'\{\s*["}]')


def grade_fields(gold: Json, reply: str) -> dict[str, bool]:
    """Whether each leaf is right, by JSON Pointer. A value that is missing is wrong, and so is one too many.

    A reply that holds no JSON object is wrong as a whole, at the pointer "".
    """
    opening = _OPENING.search(reply)
    try:
        return dict(_compared(gold, json.JSONDecoder().raw_decode(reply, opening.start() if opening else 0)[0], ""))
    except (ValueError, RecursionError):
        return {"": False}


def grade_at(path: str, grades: Mapping[str, bool]) -> bool:
    """A leaf's grade, or that of the nearest part that holds it. What neither side has was rightly left out."""
    steps = path.split("/")
    holders = ("/".join(steps[:end]) for end in range(len(steps), 0, -1))
    return next((grades[each] for each in holders if each in grades), True)


def _compared(gold: object, said: object, path: str) -> Iterator[tuple[str, bool]]:
    if isinstance(gold, dict) and isinstance(said, dict):
        for key in said | gold:
            yield from _compared(gold.get(key), said.get(key), pointer(path, key))
    elif isinstance(gold, list) and isinstance(said, list):
        if all(isinstance(each, str) for each in gold):
            gold = _in_the_order_of(said, gold)
        for at, (ours, theirs) in enumerate(zip_longest(gold, said)):
            yield from _compared(ours, theirs, pointer(path, at))
    elif isinstance(said, dict | list) and said:
        yield from ((leaf, is_empty(gold) and is_empty(value)) for leaf, value in leaves(said, path))
    else:
        yield path, same_value(gold, said)


def _in_the_order_of(said: list[object], gold: list[object]) -> list[object]:
    """A list of texts is taken for a set."""
    left = list(gold)
    places = (next((at for at, each in enumerate(left) if same_value(each, value)), None) for value in said)
    matched = [None if at is None else left.pop(at) for at in places]
    return [left.pop() if each is None and left else each for each in matched] + left
