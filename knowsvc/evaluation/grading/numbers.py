"""Grading against a number: which of a reply's numbers is its answer."""

import re
from bisect import bisect_right
from itertools import pairwise

from knowsvc.evaluation.grading.dates import without_days
from knowsvc.evaluation.grading.formulas import same_formula
from knowsvc.evaluation.grading.quantities import Quantity, legible, quantity_of
from knowsvc.evaluation.grading.worked import is_worked
from knowsvc.evaluation.questions import Question
from knowsvc.word_rules.text.numbers import NUMBER, final_answer, marked_answer, numbers_in, sentence_ends
from knowsvc.word_rules.text.stance import alternatives, denied

_YEAR = re.compile("1[0-9]{3}|20[0-9]{2}")
_ASKS_YEAR = re.compile(r"(?i)\bwhen\b|\b(?:what|which) year\b|\bcu[aá]ndo\b")
_ASKS_DAY = re.compile(r"(?i)\bwhen\b|\b(?:date|day|fecha|d[ií]a)\b")
_TEX_TEXT = re.compile(r"\\(?:text|mathrm|textbf|mathbf|mbox)\{([^{}]*)\}(?:\^[23])?|\^\{?\\circ\}?|\\[!$ ]")
_OPERATION = re.compile(r"[\\^+*!]")
_RANGE = re.compile(r" ?[-–] ?| to ")
# These words after "one" make it a pronoun, and an "s" makes a year its decade.
_NO_NUMBER = re.compile(r"(?i)one (?:of|who|that|another)\b|[0-9]+0['’]?s\b")
_STATED = re.compile(r"\b(?:is|are|was|were) \$?\Z")


def grade_number(gold: Quantity, reply: str, question: Question) -> bool | None:
    reply = legible(reply, question.language)
    span = marked_answer(reply, question.question)
    if span and not NUMBER.fullmatch(reply, *span):
        reply = _TEX_TEXT.sub(lambda text: text[1] or "", reply[slice(*span)]).rpartition("=")[2]
        if _OPERATION.search(NUMBER.sub("", reply)):
            return same_formula(str(gold.value), reply)
        numbers = numbers_in(reply)[:1]
    elif span or (is_worked(question, reply) and not _is_year(gold, question)):
        span = span or final_answer(reply, question.question)
        numbers = [each for each in numbers_in(reply) if each.span() == span]
    else:
        numbers = _direct_answers(gold, reply, question)
    undecided = _undecided(reply, ranges=not _is_year(gold, question))
    said = (quantity_of(each, question.language) for each in numbers if each.start() not in undecided)
    return any(gold.equals(each) or _in_asked_scale(gold, each, question) for each in said if each)


def _is_year(gold: Quantity, question: Question) -> bool:
    asked = question.task != "reasoning" and _ASKS_YEAR.search(question.question)
    return bool(asked and _YEAR.fullmatch(str(gold.value)))


def _direct_answers(gold: Quantity, reply: str, question: Question) -> list[re.Match[str]]:
    """The numbers of the first sentence that has one of its own. A year competes only with years."""
    numbers = numbers_in(reply if _ASKS_DAY.search(question.question) else without_days(reply))
    numbers = [each for each in numbers if not (denied(reply, *each.span()) or _NO_NUMBER.match(reply, each.start()))]
    given = {each[0].lower() for each in numbers_in(question.question)}
    new = [each for each in numbers if each[0].lower() not in given]
    is_year = bool(_YEAR.fullmatch(str(gold.value)))
    alike = [each for each in new if bool(_YEAR.fullmatch(each[0])) == is_year] or new
    if not alike:
        # The answer may be one of the question's numbers, but only where the reply states it.
        return [each for each in numbers if _is_stated(each) or each[0] == reply.strip(" .*\n")]
    ends = sentence_ends(reply)
    end = ends[bisect_right(ends, alike[0].start())]
    first = [each for each in alike if each.start() < end]
    return first[-1:] if _is_stated(first[-1]) and not reply[first[-1].end() : end].strip(" .\n") else first


def _is_stated(number: re.Match[str]) -> bool:
    return _STATED.search(number.string, max(0, number.start() - 8), number.start()) is not None


def _undecided(reply: str, *, ranges: bool) -> set[int]:
    """Where the numbers start that are one of two guesses, or an end of a range."""
    starts = set()
    for one, other in pairwise(numbers_in(reply)):
        ranging = ranges and "=" not in reply and _RANGE.fullmatch(reply, one.end(), other.start())
        if ranging or alternatives(reply, one.end(), other.start()):
            first, second = quantity_of(one, None), quantity_of(other, None)
            if first and second and not first.equals(second):
                starts |= {one.start(), other.start()}
    return starts


def _in_asked_scale(gold: Quantity, said: Quantity, question: Question) -> bool:
    """Asked "how many million", the reply "4 million" gives the gold answer 4."""
    scaled = re.search(r"(?i)\b(?:many|in) (?:dozen|hundred|thousand|[mb]illion|trillion)", question.question)
    return bool(scaled) and said.value / said.scale == gold.value / gold.scale
