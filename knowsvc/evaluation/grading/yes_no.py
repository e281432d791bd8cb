"""Grading against yes or no."""

import re

from knowsvc.evaluation.grading.terms import NEGATION, Text
from knowsvc.evaluation.questions import Question
from knowsvc.word_rules.text.numbers import sentence_ends
from knowsvc.word_rules.text.stance import announced, denied

_YES = "yes|true|s[ií]|是的?|对|네|예"
_NO = "no|false|不是|否|不|아니[요오]"
_GOLD = re.compile(rf"(?i)\W*(?:(?P<yes>{_YES})|{_NO})\W*")
# Only a word that stands alone answers, and so the "no" of "no doubt" does not.
_SAID = re.compile(
    rf"(?i)\b(?:(?P<yes>{_YES}|yeah|yep|correct|indeed|absolutely|certainly(?!!)|of course(?!!))"
    rf"|{_NO}|nope|incorrect|not at all|(?:absolutely|certainly|of course) not)"
    r"(?=[*_\"'”]*(?:[.,;:!)}，。\n]| [-–—]|[–—]|\s*\Z| (?:it|he|she|they|there|because|and(?! no))\b))"
)
_OPENS = re.compile(
    r"(?i)(?:\A\W*|\b(?:so|well|therefore|thus|hence|short|(?:that|this|it|statement|claim)\W+i?s)\W+)\Z"
)
_ASKS_FOR_A_NAME = re.compile(r"(?i)\W*(?:who|what|which|where|when|name)\b")
_SHORT_ANSWER = re.compile(
    r"(?i)\W*(?:it|he|she|they|there|you) (?:is|are|was|were|do|does|did|can|has|have)(?: ?not|n?['’]t)?[.,!]"
)


def gold_yes_no(question: Question) -> bool | None:
    """None unless every gold answer says the same one. To "Which element ...", "No" is a name."""
    found = [_GOLD.fullmatch(answer) for answer in question.answers]
    meanings = {bool(each["yes"]) if each else None for each in found}
    asks_for_a_name = _ASKS_FOR_A_NAME.match(question.question) and len(sentence_ends(question.question)) <= 2
    return meanings.pop() if len(meanings) == 1 and not asks_for_a_name else None


def grade_yes_no(gold: bool, reply: str, question: Question) -> bool | None:
    words = list(_SAID.finditer(reply))
    stated = [each for each in words if announced(reply, *each.span())]
    opening = [
        each
        for each in words
        if _OPENS.search(reply, max(0, each.start() - 24), each.start()) or denied(reply, *each.span())
    ]
    if said := stated[-1:] or opening[:1]:
        return gold == (bool(said[0]["yes"]) != denied(reply, *said[0].span()))
    # A reply may answer by repeating the question as a statement, with or without "not".
    sentence = reply.strip()[: sentence_ends(reply.strip())[0]]
    asked, stating = (Text.of(text, question.language).content for text in (question.question, sentence))
    repeats = asked and asked <= stating and len(stating - asked) <= 2 and not sentence.endswith("?")
    if (repeats or _SHORT_ANSWER.match(reply)) and not NEGATION.search(question.question):
        return gold == (not NEGATION.search(sentence))
    return None
