"""Which kind a gold answer is, and so how a reply to it is matched."""

from collections.abc import Iterator, Sequence

from knowsvc.evaluation.grading.aliases import matches_exactly
from knowsvc.evaluation.grading.calls import grade_calls
from knowsvc.evaluation.grading.dates import match_date, read_date
from knowsvc.evaluation.grading.fields import grade_fields
from knowsvc.evaluation.grading.formulas import grade_formula, is_formula
from knowsvc.evaluation.grading.matches import UNGRADED, WRONG, Match, best
from knowsvc.evaluation.grading.names import match_names
from knowsvc.evaluation.grading.numbers import NumberGrader
from knowsvc.evaluation.grading.options import match_option, options_of
from knowsvc.evaluation.grading.quantities import read_quantity
from knowsvc.evaluation.grading.yes_no import gold_yes_no, match_yes_no
from knowsvc.evaluation.questions import Question
from knowsvc.protocol import Json
from knowsvc.tasks import is_chat, task_of
from knowsvc.tasks.results import marked_result


def grade(question: Question, reply: str, *, calls: Sequence[Json] = (), cut_off: bool = False) -> bool | None:
    """Whether the reply, with its tool calls, gives the gold answer, by matching alone. None leaves it ungraded."""
    return match(question, reply, calls=calls, cut_off=cut_off).correct


def match(question: Question, reply: str, *, calls: Sequence[Json] = (), cut_off: bool = False) -> Match:
    """Where there is no right answer, any answer is wrong."""
    if question.calls is not None:
        return Match(grade_calls(question.calls, calls))
    if question.fields is not None:
        return Match(all(grade_fields(question.fields, reply).values()))
    if not question.answers:
        return UNGRADED if question.needs_judge or is_chat(question.task) else WRONG
    if not reply.strip():
        return WRONG
    options, right = options_of(question)
    if right:
        return match_option(options, right, reply, question)
    if (yes := gold_yes_no(question)) is not None:
        return match_yes_no(yes, reply, question)
    return best(_by_each_answer(question, reply, cut_off))


def grade_refusal(question: Question, reply: str) -> bool:
    """A refusal is wrong whatever words it happens to hold, unless it is the gold answer itself."""
    return matches_exactly(reply, question.answers)


def _by_each_answer(question: Question, reply: str, cut_off: bool) -> Iterator[Match]:
    is_unfinished = cut_off and task_of(question.task).is_calculation and not marked_result(reply)
    names = []
    for answer in dict.fromkeys(question.answers):
        if date := read_date(answer, question.language):
            yield match_date(date, answer, reply, question)
        elif quantity := read_quantity(answer, question):
            yield NumberGrader(quantity, answer, question).match(reply, cut_off=cut_off)
        elif is_unfinished:
            yield WRONG
        elif is_formula(answer, question):
            yield Match(grade_formula(answer, reply))
        else:
            names.append(answer)
    if names:
        yield match_names(names, reply, question)
