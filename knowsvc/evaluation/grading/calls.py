"""Grading tool calls, which may come in any order."""

import json
from collections.abc import Sequence
from statistics import fmean

from scipy.optimize import linear_sum_assignment

from knowsvc.chat.leaves import pointer
from knowsvc.evaluation.grading.values import same_value
from knowsvc.protocol import Json


def grade_calls(gold: Sequence[Json], calls: Sequence[Json]) -> bool:
    return len(gold) == len(calls) and all(grade_arguments(gold, calls).values())


def grade_arguments(gold: Sequence[Json], calls: Sequence[Json]) -> dict[str, bool]:
    """Whether each call's name and arguments are right, by pointers such as `/0/name` and `/0/arguments/city`.

    A call is OpenAI's, or only its `function`. It is held against the gold call that fits it best.
    """
    made = [call.get("function", call) for call in calls]
    grades: dict[str, bool] = {}
    if gold and made:
        table = [[_compared(ours, theirs, f"/{at}") for ours in gold] for at, theirs in enumerate(made)]
        shares = [[fmean(each.values()) for each in row] for row in table]
        for at, best in zip(*linear_sum_assignment(shares, maximize=True), strict=True):
            grades |= table[at][best]
    unwanted = (at for at in range(len(made)) if f"/{at}/name" not in grades)
    return grades | {f"/{at}/{part}": False for at in unwanted for part in ("name", "arguments")}


def _compared(gold: Json, call: Json, path: str) -> dict[str, bool]:
    named, arguments = call.get("name") == gold["name"], call.get("arguments") or {}
    try:
        arguments = json.loads(arguments) if isinstance(arguments, str) else arguments
    except (ValueError, RecursionError):
        arguments = None
    if not isinstance(arguments, dict):
        return {f"{path}/name": named, f"{path}/arguments": False}
    allowed = _allowed(gold["arguments"], arguments)
    return {f"{path}/name": named} | {pointer(f"{path}/arguments", key): named and ok for key, ok in allowed.items()}


def _allowed(gold: Json, said: Json) -> dict[str, bool]:
    """For each key of either. The gold lists each one's allowed values."""
    return {key: any(_fits(each, said.get(key)) for each in gold.get(key) or [""]) for key in said | gold}


def _fits(gold: object, said: object) -> bool:
    if isinstance(gold, dict) and isinstance(said, dict):
        # An object inside an argument either lists allowed values too, or is the value itself.
        listing = all(isinstance(each, list) for each in gold.values()) and all(_allowed(gold, said).values())
        return listing or all(_fits(gold.get(key), said.get(key)) for key in said | gold)
    if isinstance(gold, list) and isinstance(said, list):
        return len(gold) == len(said) and all(map(_fits, gold, said))
    return same_value(gold, said)
