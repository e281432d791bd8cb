"""What matching makes of a reply, and whether that settles its grade."""

from collections.abc import Iterable
from typing import NamedTuple

from knowsvc.evaluation.grading.terms import NEGATION, Text
from knowsvc.evaluation.questions import Question
from knowsvc.text.sentences import split
from knowsvc.text.words import Span, words

# Only this much of the text before an answer is looked at, which keeps the work linear.
_REACH = 48
_NEAR_WORDS = 4
# They join an answer to a rival. What that means is for the reader to say.
_JOINTS = {"or", "than"}


class Match(NamedTuple):
    """`correct` is the grade by matching alone. Where that is in doubt, `answer` is the gold to put to the reader."""

    correct: bool | None
    answer: str | None = None


RIGHT, WRONG, UNGRADED = Match(True), Match(False), Match(None)


def best(matches: Iterable[Match]) -> Match:
    """Any one gold answer counts, and so does any one place in the reply."""
    found = []
    for match in matches:
        if match == RIGHT:
            return match
        found.append(match)
    return max(found, key=lambda each: (bool(each.correct), bool(each.answer), each.correct is None), default=WRONG)


def sentence_at(text: str, offset: int) -> Span:
    """The sentence that holds this place, or else the whole text."""
    return next(((each.start, each.end) for each in split(text) if each.start <= offset < each.end), (0, len(text)))


def found_at(text: str, span: Span, answer: str, question: Question) -> Match:
    """Of a gold answer that stands there. Beside a negation or a rival, the reply may not be giving it."""
    start, end = sentence_at(text, span[0])
    before, after = text[max(start, span[0] - _REACH) : span[0]], text[span[1] : min(end, span[1] + _REACH)]
    lead, trail = words(before)[-_NEAR_WORDS:], words(after)[:_NEAR_WORDS]
    if not NEGATION.search(f"{question.question} {answer}"):
        if NEGATION.search(" ".join(before.rpartition(",")[2].split()[-_NEAR_WORDS:])):
            return Match(False, answer)
        if NEGATION.search(after):
            return Match(True, answer)
    if _JOINTS.intersection([*lead[-2:], *trail[:1]]):
        return Match(True, answer)
    return RIGHT


def adds_nothing(text: str, question: Question) -> bool:
    """Whether it has only the question's words, or those of saying what the answer is."""
    asked = Text.of(f"{question.question} {hypothesis('')}", question.language)
    return Text.of(text, question.language).content <= asked.content


def hypothesis(answer: str) -> str:
    return f"The correct answer is {answer}."
