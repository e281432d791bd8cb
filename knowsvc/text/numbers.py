"""Read numbers and dates by value, however a language writes them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from functools import cache
from typing import NamedTuple

from babel import UnknownLocaleError
from babel.dates import get_month_names
from text_to_num import alpha2digit

from knowsvc.text.words import Span, normalise

_NUMBER = re.compile(
    r"(?P<sign>(?<![\w)%])[-−](?=[$€£¥₹]?\d))?(?P<symbol>[$€£¥₹] ?)?"
    r"(?P<digits>\d{1,3}(?:[ '’\u00a0\u202f]\d{3}(?!\d)){1,5}(?:[.,]\d{1,12})?|\d{1,30}(?:[.,]\d{1,12}){0,6})"
    r"(?=(?:[ -]?(?P<unit>[%$€£¥₹°]|[^\W\d_]{1,20}))?)"
)
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:([.,])\d{2,3})*([.,])\d{3}")
_ISO_DATE = re.compile(r"(\d{4})-(\d\d)-(\d\d)(?!\d)")
_YEAR_FIRST = re.compile(r"(?<!\d)(\d{4}) ?[-/.年년] ?(\d\d?) ?[-/.月월] ?(\d\d?)(?!\d)")
_MONTH_FIRST = re.compile(r"(?<!\d)(\d\d?) ?[月월] ?(\d\d?) ?[日일]")
_YEAR_LAST = re.compile(r"(?<![\d./-])(\d\d?)([-/.]) ?(\d\d?)(?:\2 ?(?:\d{4}|\d\d)|\.)?(?![\d/-])")
_DAY_BESIDE_WORDS = re.compile(r"(?<!\d)(\d\d?)(?!\d)")
_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)")
_LETTERS = re.compile(r"[^\W\d_]{3,}")
_NEAR = 16


class Number(NamedTuple):
    # A separator may group thousands or begin the decimals, so one number can have two values.
    values: frozenset[Decimal]
    is_negative: bool
    # Its currency's sign, or else the word after it.
    unit: str
    span: Span


def numbers_in(text: str) -> Iterator[Number]:
    for found in _NUMBER.finditer(text):
        unit = (found["symbol"] or found["unit"] or "").strip().casefold()
        yield Number(_values(found["digits"]), bool(found["sign"]), unit, found.span())


def with_digits(text: str, language: str) -> str:
    """The text with its number words as digits, in the languages that text2num knows."""
    with suppress(ValueError):
        return str(alpha2digit(text.encode(errors="replace").decode(), language, threshold=2))
    return text


def month_and_day(value: str) -> tuple[int, int] | None:
    """The month and the day of a value that is an ISO date."""
    found = _ISO_DATE.match(value)
    return (int(found[2]), int(found[3])) if found else None


def allows_year(text: str, iso_date: str) -> bool:
    """Whether the text names this date's year, or none."""
    years = _YEAR.findall(text)
    return not years or iso_date[:4] in years


def days_in(text: str, language: str) -> Iterator[tuple[tuple[int, int], Span]]:
    """Each month and day that the text may name. Only English writes a month's number before the day's."""
    for found in _YEAR_FIRST.finditer(text):
        yield (int(found[2]), int(found[3])), found.span()
    for found in _MONTH_FIRST.finditer(text):
        yield (int(found[1]), int(found[2])), found.span()
    for found in _YEAR_LAST.finditer(text):
        yield (int(found[3]), int(found[1])), found.span()
        if language == "en" and found[2] != ".":
            yield (int(found[1]), int(found[3])), found.span()
    months = month_names("en") | month_names(language)
    for word in _LETTERS.finditer(text):
        if month := months.get(normalise(word[0])):
            for day in _DAY_BESIDE_WORDS.finditer(text, max(0, word.start() - _NEAR // 2), word.end() + _NEAR):
                yield (month, int(day[0])), (min(day.start(), word.start()), max(day.end(), word.end()))


def _values(digits: str) -> frozenset[Decimal]:
    digits = re.sub(r"[^\d.,]", "", digits)
    values = set()
    grouped = _GROUPED.fullmatch(digits)
    if grouped and grouped[1] in (None, grouped[2]):
        values.add(Decimal(re.sub(r"\D", "", digits)))
    if not (grouped and grouped[1] == grouped[2]):
        *whole, decimals = re.split(r"[.,]", digits)
        values.add(Decimal(f"{''.join(whole)}.{decimals}" if whole else decimals))
    return frozenset(values)


@cache
def month_names(language: str) -> dict[str, int]:
    """Each month's number by its names in this language, from Unicode's CLDR."""
    months: dict[str, int] = {}
    with suppress(UnknownLocaleError, ValueError):
        for width in ("wide", "abbreviated"):
            months |= {normalise(name): month for month, name in get_month_names(width, locale=language).items()}
    return months
