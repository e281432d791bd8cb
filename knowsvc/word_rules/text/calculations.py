"""Notice a request for a calculation: a sum, an equation or a word problem."""

import re

from knowsvc.word_rules.text.terms import terms

# A word problem is a short story. What is longer is a passage that happens to hold numbers.
_LONGEST = 1200
_OPERAND = r"(?:\d+(?:\.\d+)?[a-z]?|(?<![a-z])[nxy](?![a-z]))"
_EXPRESSION = re.compile(
    rf"(?:\d|\b[xy]|\d[a-z]|\)) ?(?:[+*×÷^=−]|\*\*) ?[-(]?[$€£]?{_OPERAND}|\d (?!- (?:1\d|20)\d\d\b)[-/x] [-(]?[$€£]?\d"
    r"|(?:\b(?:is|s|calculate|compute|solve)|^) ?\d+ ?[-/x] ?\d+ ?(?:[=?]"
    r"|$)|\d[-/]\d+ ?=|√|\d ?(?:乘以?|除以|加|减) ?\d"
)
_OPERATION = re.compile(
    r"\b(?:plus|minus|times|multipl(?:y|ied)|divided?|subtract(?:ed)?|add(?:ed)?|(?:sum|product|average|mean) of)\b"
    r"|(?:%|\bper ?cent) (?:of|off|tip)\b|\bto the power\b"
)
_FUNCTION_OF_ONE = re.compile(
    r"\b(?:(?:square|cube) root|factorial|derivative|integral|half|double) of \d|\d (?:squared|cubed|factorial)\b"
    r"|\bconvert \d|\bhow many \w+ (?:are )?(?:there )?in \d{1,3} [a-z]+s\b"
    r"|\b(?:calculate|compute|solve|simplify)\b"
)
_ASKS_FOR_AMOUNT = re.compile(
    r"\bhow (?:many|much|long|far|old|tall|fast|high|heavy|wide|deep|big)\b|\b(?:calculate|compute|solve|work out)\b"
    r"|\b(?:what|find|determine)\b(?: [\w'’]+){0,6} (?:total|sum|difference|average|mean|number|amount|cost|price|value"
    r"|percent(?:age)?|fraction|ratio|probability|area|perimeter|volume|speed|age|profit|length|height|weight"
    r"|width|depth|size|capacity|rate|count|income|budget|revenue|population|temperature|duration"
    r"|distance|time|score|salary|earnings|change|balance|bill)s?\b"
    r"|\b(?:cu[aá]nt[oa]s?|combien|wie ?viele?|quant[ioae]s?|сколько"
    r"|hoeveel)\b|多少|几[个只本岁]|몇|얼마|いくつ|いくら|何個"
)
_ARITHMETIC = re.compile(
    r"\b(?:total|altogether|in all|left|remain\w*|(?:more|fewer|less)\b[^.?]{0,60}\bthan|still|now|combined|together)\b"
)
_MULTIPLE = re.compile(r"\b(?:twice|thrice|half|double[ds]?|triple[ds]?|quarter|one|each|per|every)\b")
_PERSON = re.compile(r"\b(?:he|she|his|her|him|they|i|my)\b")
_TO_A_READER = re.compile(r"(?i)\b(?:your|our|we)\b")
_YEAR = re.compile(r"(?<![\d$€£.,])(?:1\d|20)\d\d(?!\d)")
_SENTENCE_END = re.compile(r"[.!?]\s+(?=\S)|[。！？]\s*(?=\S)|\n\s*(?=\S)")


def is_calculation(text: str) -> bool:
    """Whether it asks for something to be worked out from its own numbers, and not looked up or recalled."""
    if len(text) > _LONGEST:
        return False
    numbers, text = _numbers(text), text.lower()
    if not numbers:
        return False
    asks_for_amount = _ASKS_FOR_AMOUNT.search(text)
    if _EXPRESSION.search(text) or _FUNCTION_OF_ONE.search(text):
        return True
    # A year is seldom an operand. It marks a question about the world.
    numbers -= len(_YEAR.findall(text)) if not _ARITHMETIC.search(text) else 0
    if numbers >= 2 and _OPERATION.search(text) and (asks_for_amount or len(text.split()) <= 6 * numbers):
        return True
    is_story = _SENTENCE_END.search(text) or " if " in f" {text}"
    if asks_for_amount and is_story:
        return numbers + bool(_MULTIPLE.search(text)) >= 2
    return bool(asks_for_amount) and numbers >= 2 and bool(_ARITHMETIC.search(text) or _PERSON.search(text))


def is_word_problem(story: str, question: str, *, apart: bool) -> bool:
    """Whether the story before a question only sets its sum. One that stands `apart` could be a passage."""
    whole = f"{story} {question}"
    if not _ASKS_FOR_AMOUNT.search(question.lower()) or not is_calculation(whole):
        return False
    numbers, combines = _numbers(whole), _ARITHMETIC.search(question.lower())
    if numbers * 25 < len(story.split()) or len(_YEAR.findall(story)) * (1 if combines else 3) >= numbers:
        return False
    return not apart or (bool(combines or _PERSON.search(story.lower())) and not _TO_A_READER.search(story))


def _numbers(text: str) -> int:
    return sum(term.kind == "number" for term in terms(text))
