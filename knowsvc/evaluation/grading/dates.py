"""Grading against a date."""

import re
from typing import NamedTuple

from knowsvc.evaluation.grading.quantities import in_digits
from knowsvc.evaluation.questions import Question
from knowsvc.text.stance import denied

_MONTHS = (
    "jan(?:uary)?|enero",
    "feb(?:ruary|rero)?",
    "mar(?:ch|zo)?",
    "apr(?:il)?|abril",
    "mayo?",
    "jun(?:e|io)?",
    "jul(?:y|io)?",
    "aug(?:ust)?|agosto",
    "sep(?:t|tember|tiembre)?",
    "oct(?:ober|ubre)?",
    "nov(?:ember|iembre)?",
    "dec(?:ember)?|diciembre",
)
_MONTH_NUMBER = re.compile("|".join(f"({month})" for month in _MONTHS), re.IGNORECASE)
_MONTH = rf"\b(?P<month>{'|'.join(_MONTHS)})\b\.?"
_DAY = r"(?P<day>[0-3]?[0-9])(?:st|nd|rd|th)?\b"
_YEAR = r"(?P<year>[0-9]{3,4})\b"
_FORMS = [
    re.compile(form, re.IGNORECASE)
    for form in (
        r"\b(?P<year>[0-9]{4})([-/.])(?P<month>[01]?[0-9])\2(?P<day>[0-3]?[0-9])(?:[T ]00:00:00Z?)?(?![0-9])",
        r"(?<![0-9])(?:(?P<year>[0-9]{3,4}) ?[年년] ?)?(?P<month>[01]?[0-9]) ?[月월]"
        r"(?: ?(?P<day>[0-3]?[0-9]) ?[日号일])?",
        r"\b(?P<day>[0-3]?[0-9])(?P<either>[-/.])(?P<month>[0-3]?[0-9])(?P=either)(?P<year>[0-9]{4})\b",
        rf"\b{_DAY}(?: of | de |[ -]){_MONTH}(?:(?:,? |-| de | of ){_YEAR})?",
        rf"{_MONTH} (?:the )?{_DAY}(?:(?: ?, ?| | of ){_YEAR})?",
        rf"{_MONTH}(?:,? | of | de ){_YEAR}",
    )
]
_LONE_YEAR = re.compile(r"(?<![0-9])(?P<year>1[0-9]{3}|20[0-9]{2})(?![0-9s])")
_LEAD = re.compile(r"(?i)\A(?:(?:on|in|the|el|\w+day,?) )+")
_ASKS_DAY = re.compile(r"(?i)\b(?:date|day|birthday|fecha|d[ií]a)\b")
_ASKS_MONTH = re.compile(r"(?i)\b(?:month|mes)\b")


class Date(NamedTuple):
    year: int | None
    month: int | None
    day: int | None


# One date, or two for a text such as 3/4/2020.
Readings = frozenset[Date]


def read_date(text: str) -> Readings:
    """Empty unless the text is a date and nothing more. A year alone is a number."""
    if len(text) > 60 or not re.search("[0-9]", text):
        return frozenset()
    text = _LEAD.sub("", " ".join(text.split()).removesuffix("."))
    return next((_readings(found) for form in _FORMS if (found := form.fullmatch(text))), frozenset())


def grade_date(gold: Readings, reply: str, question: Question) -> bool | None:
    """The reply's first new date counts. It may be less precise, unless the question asks for the day or month."""
    reply = in_digits(reply, question.language)
    given = {_readings(each) for each in _dates(question.question)} - {gold}
    said = [_readings(each) for each in _dates(reply) if not denied(reply, *each.span())]
    said = [each for each in said if each and each not in given]
    if not said:
        return False
    # A year may lead up to its date, as in "In 1969, on July 20".
    first = next((each for each in said if all(date.month for date in each)), said[0])
    if said[0] != first and not any(_agree(one, other) for one in said[0] for other in first):
        first = said[0]
    agreeing = [_agree(ours, theirs) and _is_precise(ours, theirs, question) for ours in gold for theirs in first]
    return first == gold or all(agreeing) or (None if any(agreeing) else False)


def without_days(text: str) -> str:
    """The text with its dates' days blanked, so that none is read as an amount."""
    characters = list(text)
    for date in _dates(text):
        if date.groupdict().get("day"):
            characters[slice(*date.span("day"))] = " " * len(date["day"])
    return "".join(characters)


def _dates(text: str) -> list[re.Match[str]]:
    found, taken = [], set[int]()
    for form in (*_FORMS, _LONE_YEAR):
        for date in form.finditer(text):
            if taken.isdisjoint(range(*date.span())):
                found.append(date)
                taken.update(range(*date.span()))
    return sorted(found, key=lambda date: date.start())


def _readings(found: re.Match[str]) -> Readings:
    parts = found.groupdict()
    if named := _MONTH_NUMBER.fullmatch(parts.get("month") or ""):
        parts["month"] = str(named.lastindex)
    year, month, day = (int(parts[name]) if parts.get(name) else None for name in Date._fields)
    dates = [Date(year, month, day), *([Date(year, day, month)] if parts.get("either") else [])]
    return frozenset(date for date in dates if (date.month or 1) <= 12 and (date.day or 1) <= 31)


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
