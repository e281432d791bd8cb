"""Grading against a number: which of a reply's numbers is its answer."""

import re
from collections.abc import Sequence
from itertools import pairwise

from knowsvc.evaluation.grading.dates import without_days
from knowsvc.evaluation.grading.formulas import same_formula
from knowsvc.evaluation.grading.matches import RIGHT, WRONG, Match, adds_nothing, found_at, sentence_at
from knowsvc.evaluation.grading.quantities import NUMBER, Quantity, legible, quantity_of
from knowsvc.evaluation.questions import Question
from knowsvc.tasks import task_of
from knowsvc.tasks.results import final_number, marked_result
from knowsvc.text.sentences import split

_YEAR = re.compile("1[0-9]{3}|20[0-9]{2}")
_ASKS_DAY = re.compile(r"(?i)\bwhen\b|\b(?:date|day|fecha|d[ií]a)\b")
_TEX_TEXT = re.compile(r"\\(?:text|mathrm|textbf|mathbf|mbox)\{([^{}]*)\}(?:\^[23])?|\^\{?\\circ\}?|\\[!$ ]")
_OPERATION = re.compile(r"[\\^+*!]")
_ORDINAL_ENDINGS = ("st", "nd", "rd", "th")
# Two numbers this close are a range or two guesses, as in "6 to 9".
_LONGEST_JOINT = len(", or ")
_MOST_SPELLED_WORDS = 8


class NumberGrader:
    def __init__(self, gold: Quantity, answer: str, question: Question) -> None:
        self._gold, self._answer, self._question = gold, answer, question
        self._given = {each[0] for each in NUMBER.finditer(legible(question.question, question.language, least=2))}
        self._is_year = not task_of(question.task).is_calculation and bool(_YEAR.fullmatch(str(gold.value)))

    def match(self, reply: str, *, cut_off: bool) -> Match:
        if span := marked_result(reply):
            return self._marked(reply[slice(*span)])
        if not self._is_worked(reply):
            return self._direct(reply)
        return self._unfinished(reply) if cut_off else self._concluded(reply)

    def _is_worked(self, reply: str) -> bool:
        """Where the row names no task, a question that gives two numbers is taken for a calculation."""
        question = self._question
        may_be_sum = question.task is None and not question.context and len(self._given) > 1
        return not self._is_year and (task_of(question.task).is_calculation or "=" in reply or may_be_sum)

    def _marked(self, result: str) -> Match:
        result = legible(_TEX_TEXT.sub(lambda text: text[1] or "", result).rpartition("=")[2], self._question.language)
        if _OPERATION.search(NUMBER.sub("", result)):
            return Match(same_formula(str(self._gold.value), result))
        number = NUMBER.search(result)
        return Match(bool(number and self._is_gold(number)))

    def _concluded(self, reply: str) -> Match:
        """The result is the one that the server scores. The gold answer beside it may be the one that is meant."""
        span = final_number(reply, self._question.question)
        if span is None:
            return self._direct(reply)
        result = next((each for each in NUMBER.finditer(reply) if each.end() > span[0]), None)
        if result and self._is_gold(result):
            return RIGHT
        return self._doubted_in(reply[sentence_at(reply, span[0])[0] :])

    def _unfinished(self, reply: str) -> Match:
        """A solution that was cut off is wrong, unless it had concluded by then."""
        finished = split(reply)[:-1]
        return self._doubted_in(*(reply[each.start : each.end] for each in finished))

    def _doubted_in(self, *sentences: str) -> Match:
        """Wrong, unless the reader finds the gold answer given in one of these that is no equation."""
        texts = (legible(each, self._question.language, least=2) for each in sentences if "=" not in each)
        is_there = any(self._is_gold(number) for text in texts for number in NUMBER.finditer(text))
        return Match(False, self._answer) if is_there else WRONG

    def _direct(self, reply: str) -> Match:
        """The first sentence that has a number of its own gives the answer."""
        question = self._question
        text = reply if _ASKS_DAY.search(question.question) else without_days(reply, question.language)
        # A lone "one" is mostly a pronoun.
        text = legible(text, question.language, least=2)
        may_be_pronoun = not NUMBER.search(text)
        if may_be_pronoun:
            text = legible(text, question.language)
        numbers = self._candidates(text)
        right = next((each for each in numbers if self._is_gold(each)), None)
        if right is None:
            return Match(False, self._answer) if self._may_be_spelled_out(reply, len(numbers)) else WRONG
        rivals = [each for each in numbers if not self._is_gold(each)]
        is_last = not any(each.start() > right.start() and not _is_bracketed(each) for each in rivals)
        is_echo = right[0] in self._given and text[right.end() :].strip(" .*\n") != ""
        if rivals and not self._is_year:
            return Match(is_last and not _is_joined(right, numbers) and not is_echo, self._answer)
        if is_echo or text.startswith(("s", "'s", "’s"), right.end()):
            return Match(False, self._answer)
        match = found_at(text, right.span(), self._answer, question)
        if match == RIGHT and may_be_pronoun and not adds_nothing(text[right.end() :], question):
            return Match(True, self._answer)
        return match

    def _candidates(self, text: str) -> list[re.Match[str]]:
        """A year competes only with years, and a number that is new goes before the question's and an ordinal."""
        numbers = [each for piece in split(text) for each in NUMBER.finditer(text, piece.start, piece.end)]
        numbers = [each for each in numbers if each[0] not in self._given] or numbers[-1:]
        numbers = [each for each in numbers if not text.startswith(_ORDINAL_ENDINGS, each.end())] or numbers
        numbers = [each for each in numbers if bool(_YEAR.fullmatch(each[0])) == self._is_year] or numbers
        if not numbers:
            return []
        _, end = sentence_at(text, numbers[0].start())
        return [each for each in numbers if each.start() < end]

    def _may_be_spelled_out(self, reply: str, numbers: int) -> bool:
        """text2num reads no fraction in words, and a spoken year as two numbers."""
        is_in_words = not NUMBER.search(reply) and len(reply.split()) <= _MOST_SPELLED_WORDS
        return is_in_words and (self._gold.value.denominator > 1 or numbers > 1)

    def _is_gold(self, number: re.Match[str]) -> bool:
        said = quantity_of(number, self._question.language)
        return said is not None and (self._gold.equals(said) or self._is_in_asked_scale(said))

    def _is_in_asked_scale(self, said: Quantity) -> bool:
        """Asked "how many million", the reply "4 million" gives the gold answer 4."""
        asked = re.search(r"(?i)\b(?:many|in) (?:dozen|hundred|thousand|[mb]illion|trillion)", self._question.question)
        return bool(asked) and said.value / said.scale == self._gold.value / self._gold.scale


def _is_bracketed(number: re.Match[str]) -> bool:
    """As a figure in other units is."""
    return number.string.rfind("(", 0, number.start()) > number.string.rfind(")", 0, number.start())


def _is_joined(number: re.Match[str], numbers: Sequence[re.Match[str]]) -> bool:
    pairs = (pair for pair in pairwise(numbers) if number in pair and not _is_bracketed(pair[1]))
    return any(other.start() - one.end() <= _LONGEST_JOINT for one, other in pairs)
