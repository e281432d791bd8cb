"""The dates that a text holds, and grading against one."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from knowsvc.evaluation.grading.matches import WRONG, Match, found_at
from knowsvc.evaluation.grading.quantities import in_digits
from knowsvc.evaluation.questions import Question
from knowsvc.text.numbers import month_names
from knowsvc.text.words import normalise

_DAY = r"(?P<day>[0-3]?[0-9])(?:st|nd|rd|th)?\b"
_YEAR = r"(?P<year>[0-9]{3,4})\b"
_MONTH = r"\b(?P<name>[^\W\d_]{3,12})\b\.?"
_FORMS = [
    re.compile(form, re.IGNORECASE)
    for form in (
        r"\b(?P<year>[0-9]{4})([-/.])(?P<month>[01]?[0-9])\2(?P<day>[0-3]?[0-9])(?:[T ]00:00:00Z?)?(?![0-9])",
        r"(?<![0-9])(?:(?P<year>[0-9]{3,4}) ?[年년] ?)?(?P<month>[01]?[0-9]) ?[月월]"
        r"(?: ?(?P<day>[0-3]?[0-9]) ?[日号일])?",
        r"\b(?P<day>[0-3]?[0-9])(?P<either>[-/.])(?P<month>[0-3]?[0-9])(?P=either)(?P<year>[0-9]{4})\b",
        rf"\b{_DAY}(?: of | de |\.? |-){_MONTH}(?:(?:,? |-| de | of ){_YEAR})?",
        rf"{_MONTH} (?:the )?{_DAY}(?:(?: ?, ?| | of ){_YEAR})?",
        rf"{_MONTH}(?:,? | of | de ){_YEAR}",
        r"(?<![0-9])(?P<year>1[0-9]{3}|20[0-9]{2})(?![0-9s])",
    )
]
_LEAD = re.compile(r"(?i)\A(?:(?:on|in|the|el|\w+day,?) )+")
_ASKS_DAY = re.compile(r"(?i)\b(?:date|day|birthday|fecha|d[ií]a)\b")
_ASKS_MONTH = re.compile(r"(?i)\b(?:month|mes)\b")
_LONGEST = 60


class Date(NamedTuple):
    year: int | None
    month: int | None
    day: int | None


# One date, or two for a text such as 3/4/2020.
Readings = frozenset[Date]


def read_date(text: str, language: str | None = None) -> Readings:
    """Empty unless the text is a date and nothing more. A year alone is a number."""
    if len(text) <= _LONGEST and any(map(str.isdigit, text)):
        text = _LEAD.sub("", " ".join(text.split()).removesuffix("."))
        for readings, found in _dates_in(text, language):
            if found[0] == text and not text.isdigit():
                return readings
    return frozenset()


def match_date(gold: Readings, answer: str, reply: str, question: Question) -> Match:
    """The reply's first new date counts. It may be less precise, unless the question asks for the day or month."""
    reply = in_digits(reply, question.language)
    given = {readings for readings, _ in _dates_in(question.question, question.language)} - {gold}
    said = [each for each in _dates_in(reply, question.language) if each[0] not in given]
    if not said:
        return WRONG
    # A year may lead up to its date, as in "In 1969, on July 20".
    first, found = next((each for each in said if all(date.month for date in each[0])), said[0])
    if not any(_agree(one, other) for one in said[0][0] for other in first):
        first, found = said[0]
    agreeing = [_agree(ours, theirs) and _is_precise(ours, theirs, question) for ours in gold for theirs in first]
    if first == gold or all(agreeing):
        return found_at(reply, found.span(), answer, question)
    if any(agreeing):
        return Match(None)
    return Match(False, answer) if any(readings == gold for readings, _ in said) else WRONG


def without_days(text: str, language: str | None) -> str:
    """The text with its dates' days blanked, so that none is read as an amount."""
    characters = list(text)
    for _, found in _dates_in(text, language):
        if found.groupdict().get("day"):
            characters[slice(*found.span("day"))] = " " * len(found["day"])
    return "".join(characters)


def _dates_in(text: str, language: str | None) -> list[tuple[Readings, re.Match[str]]]:
    dates, taken = [], set[int]()
    for form in _FORMS:
        for found in form.finditer(text):
            readings = frozenset(_readings(found, language))
            if readings and taken.isdisjoint(range(*found.span())):
                dates.append((readings, found))
                taken.update(range(*found.span()))
    return sorted(dates, key=lambda date: date[1].start())


def _readings(found: re.Match[str], language: str | None) -> Iterator[Date]:
    parts = found.groupdict()
    year, month, day = (int(parts[name]) if parts.get(name) else None for name in Date._fields)
    if "name" in parts and (month := _months(language).get(normalise(parts["name"]))) is None:
        return
    for date in (Date(year, month, day), Date(year, day, month))[: 2 if "either" in parts else 1]:
        if (date.month or 1) <= 12 and (date.day or 1) <= 31:
            yield date


@cache
def _months(language: str | None) -> dict[str, int]:
    """A row that names no language may be in Spanish. British English has "Sept"."""
    return month_names("en_GB") | month_names("en") | month_names(language or "es")


def _agree(one: Date, other: Date) -> bool:
    return all(ours == theirs for ours, theirs in zip(one, other, strict=True) if ours and theirs)


def _is_precise(gold: Date, said: Date, question: Question) -> bool:
    if gold.day and said.day:
        return True
    if gold.day and _ASKS_DAY.search(question.question):
        return False
    if gold.year and said.year:
        return bool(said.month) or not _ASKS_MONTH.search(question.question)
    return bool(said.month and _ASKS_MONTH.search(question.question))
