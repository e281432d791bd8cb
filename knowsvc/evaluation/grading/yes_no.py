"""Grading against yes or no."""

import re

from knowsvc.evaluation.grading.matches import Match, adds_nothing, sentence_at
from knowsvc.evaluation.grading.terms import NEGATION, Text
from knowsvc.evaluation.questions import Question
from knowsvc.text.sentences import split

_YES = "yes|true|s[ií]|是的?|对|네|예"
_NO = "no|false|不是|否|不|아니[요오]"
_GOLD = re.compile(rf"(?i)\W*(?:(?P<yes>{_YES})|{_NO})\W*")
# Only a word that stands alone answers, and so the "no" of "no doubt" does not.
_SAID = re.compile(rf"(?i)\b(?:(?P<yes>{_YES})|{_NO})(?=[*_\"'”]*(?:[.,;:!)}}，。\n]| [-–—]|[–—]|\s*\Z))")
_ASKS_FOR_A_NAME = re.compile(r"(?i)\W*(?:who|what|which|where|when|name)\b")


def gold_yes_no(question: Question) -> bool | None:
    """None unless every gold answer says the same one. To "Which element ...", "No" is a name."""
    found = [_GOLD.fullmatch(answer) for answer in question.answers]
    meanings = {bool(each["yes"]) if each else None for each in found}
    if len(meanings) > 1 or None in meanings:
        return None
    asks_for_a_name = _ASKS_FOR_A_NAME.match(question.question) and len(split(question.question)) == 1
    return None if asks_for_a_name else meanings.pop()


def match_yes_no(gold: bool, reply: str, question: Question) -> Match:
    """A yes or a no settles it where nothing of note comes before that, and so does the question as a statement."""
    if word := _SAID.search(reply):
        before = reply[sentence_at(reply, word.start())[0] : word.start()]
        if adds_nothing(before, question) and not NEGATION.search(before):
            return Match(gold == bool(word["yes"]))
    asked, said = (Text.of(text, question.language).content for text in (question.question, reply))
    if asked and asked == said and "?" not in reply and not NEGATION.search(question.question):
        return Match(gold)
    return Match(None, "yes" if gold else "no")
