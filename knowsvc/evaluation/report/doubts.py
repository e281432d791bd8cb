"""Runs whose grades are nearly all alike, which more often comes from the file or the options than from the model."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from knowsvc.evaluation.grading import matches_alias
from knowsvc.evaluation.grading.options import options_of
from knowsvc.evaluation.questions import Question
from knowsvc.evaluation.rows import Row
from knowsvc.tasks.results import chosen_option

_FEWEST_ROWS = 5
# A small set is often all wrong by chance.
_FEWEST_IN_A_SET = 30
_NEARLY_ALL = 0.95
_LONG_ANSWER_WORDS = 12
_SAMPLE = 50
_EXAMPLES = 3

_Graded = tuple[Question, Row]
_Cause = tuple[Callable[[Question, Row], object], str]


class Doubt(NamedTuple):
    """A task or a set in which `alike` of `rows` grades are `correct`, with the likely cause and some of its rows."""

    subject: str
    correct: bool
    alike: int
    rows: int
    cause: str
    examples: list[_Graded]


def _names_no_option(question: Question, row: Row) -> bool:
    options, right = options_of(question)
    return bool(right) and chosen_option(row.answer, options) is None


def _is_a_bare_mark(question: Question, row: Row) -> bool:
    is_mark = [len(answer) == 1 and answer in "ABCDEabcde01234" for answer in question.answers] == [True]
    return is_mark and question.task is None and not any(map(str.isdigit, row.answer))


_OWN_GRADES: _Cause = (lambda q, _: q.correct is not None, "the grades are the file's own. Check --correct-column")
# The first that holds for most of the rows is named.
_WHY_WRONG: tuple[_Cause, ...] = (
    _OWN_GRADES,
    (lambda q, _: q.is_unanswerable, "the rows have no gold answer, so they count as unanswerable"),
    (lambda q, r: q.calls and r.answer, "the model answers in text. Check that the server parses its tool calls"),
    (lambda q, r: not (r.answer or q.tools), "the replies are empty. A model that reasons needs more --max-tokens"),
    (_is_a_bare_mark, "the gold answers name options that the model never saw. Give them in a 'choices' column"),
    (
        lambda q, _: q.answers and not q.choices and min(len(a.split()) for a in q.answers) > _LONG_ANSWER_WORDS,
        "the gold answers are too long to match. Give short ones with --answer-column, or use a judge (--judge-url)",
    ),
    (
        lambda _, r: r.reason == "model_declined",
        "the model declines. If the questions need passages, give --context-column",
    ),
    (_names_no_option, "the replies name no option. Ask for the letter with --instruction, or raise --max-tokens"),
    (lambda _, r: r.cut_off, "the replies were cut off. Raise --max-tokens, or ask for brevity with --instruction"),
    (lambda q, r: matches_alias(r.answer, q.answers), "the grader is too strict for these replies. Check --grader"),
    (lambda q, r: True, "the gold is in another column (--answer-column), or the questions are too hard"),
)
_WHY_RIGHT: tuple[_Cause, ...] = (
    _OWN_GRADES,
    (lambda q, _: q.response in q.answers, "the logged replies are the gold answers themselves. Check their columns"),
    (lambda q, _: not q.choices and matches_alias(q.question, q.answers), "the questions hold their own answers"),
    (lambda q, r: True, "the questions are too easy to show when the model is wrong, or the grader is too lenient"),
)


def is_one_sided(right: int, rows: int) -> bool:
    return rows >= _FEWEST_ROWS and max(right, rows - right) >= _NEARLY_ALL * rows


def doubts(questions: Sequence[Question], rows: Sequence[Row]) -> Iterator[Doubt]:
    """A doubt for each one-sided task, or else for each large set that is all wrong, as a misread file would be."""
    tasks: dict[str, list[_Graded]] = defaultdict(list)
    for question, row in zip(questions, rows, strict=True):
        if row.is_measured:
            tasks[row.task].append((question, row))
    for task, graded in tasks.items():
        if doubt := _doubt(f"the task {task}", graded):
            yield doubt
            continue
        sets = defaultdict(list)
        for question, row in graded:
            if row.set and not question.is_unanswerable:
                sets[row.set].append((question, row))
        for name, part in sets.items():
            if len(part) >= _FEWEST_IN_A_SET and (doubt := _doubt(f"the set {name}", part)) and not doubt.correct:
                yield doubt


def _doubt(subject: str, graded: list[_Graded]) -> Doubt | None:
    right = sum(bool(row.correct) for _, row in graded)
    if not is_one_sided(right, len(graded)):
        return None
    correct = 2 * right > len(graded)
    alike = [each for each in graded if each[1].correct == correct]
    sample = alike[:: 1 + len(alike) // _SAMPLE]
    for holds, cause in _WHY_RIGHT if correct else _WHY_WRONG:
        examples = [(question, row) for question, row in sample if holds(question, row)]
        if 2 * len(examples) > len(sample):
            return Doubt(subject, correct, len(alike), len(graded), cause, examples[:_EXAMPLES])
    return None
