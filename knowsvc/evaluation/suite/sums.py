"""Calculations and word problems, with more steps and larger numbers at each level."""

from collections.abc import Callable
from functools import partial
from random import Random

from knowsvc.evaluation.questions import Question
from knowsvc.evaluation.suite import names
from knowsvc.evaluation.suite.base import Family

Problem = Callable[[Random, int], tuple[str, int]]
_LARGEST = (9, 30, 200, 5000)
_THINGS = ("apples", "stamps", "books", "marbles", "tickets", "eggs")
_ENDINGS = ("", "", "\n\nGive only the number.")


def _number(draw: Random, level: int) -> int:
    return draw.randint(2, _LARGEST[level])


def _expression(draw: Random, level: int) -> tuple[str, int]:
    a, b, c = _number(draw, level), _number(draw, level), _number(draw, max(0, level - 1))
    short = [(f"{a} + {b}", a + b), (f"{a + b} - {b}", a), (f"{a} * {c}", a * c), (f"{a * c} / {c}", a)]
    long = [(f"{a} + {b} * {c}", a + b * c), (f"({a} + {b}) * {c}", (a + b) * c)]
    text, result = draw.choice(short + long * max(0, level - 1))
    return draw.choice(("What is {}?", "Calculate {}.", "{} = ?")).format(text), result


def _equation(draw: Random, level: int) -> tuple[str, int]:
    x, added, factor = _number(draw, level), _number(draw, level), _number(draw, max(0, level - 1))
    return (f"Solve {factor}x + {added} = {factor * x + added}." if level else f"Solve x + {added} = {x + added}."), x


def _changes(draw: Random, level: int) -> tuple[str, int]:
    name, things, count = names.given_name(draw), draw.choice(_THINGS), _number(draw, level) + 3
    story = [f"{name} has {count} {things}."]
    for _ in range(level + 1):
        change = draw.choice([_number(draw, level), -draw.randint(1, count // 2 or 1)] if count > 3 else [5])
        story.append(f"{name} {draw.choice(['buys', 'finds'] if change > 0 else ['sells', 'loses'])} {abs(change)}.")
        count += change
    return " ".join([*story, f"How many {things} does {name} have now?"]), count


def _comparison(draw: Random, level: int) -> tuple[str, int]:
    things, fewer, more = draw.choice(_THINGS), _number(draw, level), _number(draw, level)
    aside = f" It also sold {_number(draw, level)} pens." if level else ""
    story = f"A shop sold {fewer + more} {things} on Monday and {fewer} on Tuesday.{aside}"
    asked = [
        (f"How many more {things} did it sell on Monday?", more),
        (f"How many {things} did it sell?", 2 * fewer + more),
    ]
    question, result = draw.choice(asked)
    return f"{story} {question}", result


def _groups(draw: Random, level: int) -> tuple[str, int]:
    things, each, boxes = draw.choice(_THINGS), _number(draw, level), _number(draw, max(0, level - 1))
    spare = _number(draw, level)
    problems = [
        (f"Each box holds {each} {things}. How many {things} are in {boxes} boxes?", each * boxes),
        (f"{boxes} friends share {each * boxes} {things} equally. How many does each get?", each),
        (
            f"Of {each * boxes + spare} {things}, {spare} are lost. The rest fill {boxes} boxes. How many per box?",
            each,
        ),
    ]
    return draw.choice(problems[: level + 2])


def _make(problem: Problem, draw: Random, level: int) -> list[Question]:
    text, result = problem(draw, level)
    return [Question(text + draw.choice(_ENDINGS), (str(result),), task="reasoning")]


_PROBLEMS = {
    "sums": _expression,
    "equations": _equation,
    "changes": _changes,
    "comparisons": _comparison,
    "groups": _groups,
}
FAMILIES = [Family(name, "reasoning", partial(_make, problem)) for name, problem in _PROBLEMS.items()]
