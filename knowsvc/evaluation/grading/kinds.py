"""Which kind a gold answer is, and so how a reply to it is graded."""

from collections.abc import Sequence

from knowsvc.evaluation.grading.aliases import matches_exactly
from knowsvc.evaluation.grading.calls import grade_calls
from knowsvc.evaluation.grading.dates import grade_date
from knowsvc.evaluation.grading.fields import grade_fields
from knowsvc.evaluation.grading.formulas import grade_formula, is_formula
from knowsvc.evaluation.grading.names import grade_names
from knowsvc.evaluation.grading.numbers import grade_number
from knowsvc.evaluation.grading.options import options_of
from knowsvc.evaluation.grading.quantities import read_quantity
from knowsvc.evaluation.grading.worked import conclusion, is_worked
from knowsvc.evaluation.grading.yes_no import gold_yes_no, grade_yes_no
from knowsvc.evaluation.questions import Question
from knowsvc.protocol import Json
from knowsvc.word_rules.text.dates import read_date
from knowsvc.word_rules.text.options import chosen_option
from knowsvc.word_rules.text.refusals import declines


def grade(question: Question, reply: str, *, calls: Sequence[Json] = (), cut_off: bool = False) -> bool | None:
    """Whether the reply, with its tool calls, gives the gold answer. None means that it cannot be decided.

    Where there is no right answer, any answer is wrong. So is a refusal, whatever words it happens to hold.
    """
    if question.calls is not None:
        return grade_calls(question.calls, calls)
    if question.fields is not None:
        return all(grade_fields(question.fields, reply).values())
    if not question.answers:
        return None if question.needs_judge or question.task == "chat" else False
    if not reply.strip() or declines(reply):
        return matches_exactly(reply, question.answers)
    options, right = options_of(question)
    if right:
        chosen = chosen_option(reply, options)
        return chosen is not None and options[chosen.index] in right
    if cut_off and is_worked(question, reply):
        reply = conclusion(reply)
        if not reply:
            return False
    if (yes := gold_yes_no(question)) is not None:
        return grade_yes_no(yes, reply, question)
    return _any_answer(question, reply)


def _any_answer(question: Question, reply: str) -> bool | None:
    grades: list[bool | None] = []
    names = []
    for answer in dict.fromkeys(question.answers):
        if date := read_date(answer):
            grades.append(grade_date(date, reply, question))
        elif quantity := read_quantity(answer, question):
            grades.append(grade_number(quantity, reply, question))
        elif is_formula(answer, question):
            grades.append(grade_formula(answer, reply))
        else:
            names.append(answer)
    if names and not any(grades):
        grades.append(grade_names(names, reply, question))
    return any(grades) or (None if None in grades else False)
