"""The dates that a text holds, in the ways that people write them."""

import re
from typing import NamedTuple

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
    return next((readings(found) for form in _FORMS if (found := form.fullmatch(text))), frozenset())


def dates_in(text: str) -> list[re.Match[str]]:
    found, taken = [], set[int]()
    for form in (*_FORMS, _LONE_YEAR):
        for date in form.finditer(text):
            if taken.isdisjoint(range(*date.span())):
                found.append(date)
                taken.update(range(*date.span()))
    return sorted(found, key=lambda date: date.start())


def readings(found: re.Match[str]) -> Readings:
    parts = found.groupdict()
    if named := _MONTH_NUMBER.fullmatch(parts.get("month") or ""):
        parts["month"] = str(named.lastindex)
    year, month, day = (int(parts[name]) if parts.get(name) else None for name in Date._fields)
    dates = [Date(year, month, day), *([Date(year, day, month)] if parts.get("either") else [])]
    return frozenset(date for date in dates if (date.month or 1) <= 12 and (date.day or 1) <= 31)


def agree(one: Date, other: Date) -> bool:
    return all(ours == theirs for ours, theirs in zip(one, other, strict=True) if ours and theirs)
