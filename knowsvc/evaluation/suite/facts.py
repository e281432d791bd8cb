"""Facts from libraries and from `scripts/write_facts.py`. Each table runs from famous to obscure."""

import json
import math
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache
from http import HTTPStatus
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from babel import Locale
from babel.languages import get_official_languages
from scipy import constants

_SHORT_NAMES = {"US": ("USA", "US"), "GB": ("UK", "England", "Scotland", "Wales"), "CZ": ("Czech Republic",)}
_LANGUAGES = "es fr de it pt nl sv pl tr da ro cs fi hu id hr sw lt et cy".split()  # noqa: SIM905
_MODULES = "json random collections functools statistics shutil textwrap heapq tempfile difflib".split()  # noqa: SIM905
_UNITS = [
    "minute hour day week",
    "inch foot yard mile",
    "ounce pound stone",
    "point inch foot yard",
    "arcsecond arcminute degree",
]
_PREFIXES = "kilo milli centi mega micro nano giga deci tera pico hecto peta femto exa atto zetta zepto yotta yocto"
_ENGLISH = Locale("en")
_STORED = Path(__file__).with_name("data") / "facts.json"


class Fact(NamedTuple):
    subject: str
    answers: tuple[str, ...]
    # A second thing that the question names, such as the language to translate into.
    detail: str = ""


Table = Callable[[], Iterator[Fact]]


def capitals() -> Iterator[Fact]:
    return (Fact(_names(code)[0], (each["capital"],)) for code, each in _countries().items() if each["capital"])


def countries_of_capitals() -> Iterator[Fact]:
    return (Fact(each["capital"], _names(code)) for code, each in _countries().items() if each["capital"])


def countries_of_cities() -> Iterator[Fact]:
    return (Fact(city, _names(code)) for city, code in _stored()["cities"].items())


def states_of_cities() -> Iterator[Fact]:
    return (Fact(city, (state,)) for city, state in _stored()["us_cities"].items())


def neighbours() -> Iterator[Fact]:
    for code, country in _countries().items():
        if codes := country["neighbours"]:
            yield Fact(_names(code)[0], tuple(name for each in codes for name in _names(each)))


def currencies() -> Iterator[Fact]:
    for code, country in _countries().items():
        if name := _ENGLISH.currencies.get(country["currencycode"]):
            yield Fact(_names(code)[0], (name, name.split()[-1], country["currencyname"]))


def languages() -> Iterator[Fact]:
    for code in _countries():
        spoken = (
            _ENGLISH.languages.get(each.partition("_")[0]) for each in get_official_languages(code, de_facto=True)
        )
        if names := tuple(filter(None, spoken)):
            yield Fact(_names(code)[0], names)


def calling_codes() -> Iterator[Fact]:
    return (Fact(_names(code)[0], (each["phone"],)) for code, each in _countries().items() if each["phone"].isdigit())


def elements_of_symbols() -> Iterator[Fact]:
    return (Fact(symbol, _spellings(name)) for symbol, name in _stored()["elements"].items())


def atomic_numbers() -> Iterator[Fact]:
    return (Fact(name, (str(number),)) for number, name in enumerate(_stored()["elements"].values(), 1))


def elements_of_numbers() -> Iterator[Fact]:
    return (Fact(str(number), _spellings(name)) for number, name in enumerate(_stored()["elements"].values(), 1))


def translations() -> Iterator[Fact]:
    for locale in map(Locale, _LANGUAGES):
        for english, foreign in _calendar_words(locale):
            yield Fact(english, (foreign,), _ENGLISH.languages[locale.language])


def meanings() -> Iterator[Fact]:
    for locale in map(Locale, _LANGUAGES):
        countries = ((_names(code)[0], locale.territories[code]) for code in list(_countries())[:40])
        for english, foreign in (*_calendar_words(locale), *countries):
            if english[:3].lower() != foreign[:3].lower():
                yield Fact(foreign, (english,), _ENGLISH.languages[locale.language])


def statuses() -> Iterator[Fact]:
    ranked = sorted(HTTPStatus, key=lambda status: status % 100)
    return (Fact(status.phrase, (str(status.value),)) for status in ranked)


def modules() -> Iterator[Fact]:
    public = [(name, module) for module in _MODULES for name in import_module(module).__all__]
    counts = Counter(name for name, _ in public)
    return (Fact(name, (module,)) for name, module in public if counts[name] == 1 and len(name) > 6)


def units() -> Iterator[Fact]:
    for ladder in map(str.split, _UNITS):
        for at, small in enumerate(ladder):
            for large in ladder[at + 1 :]:
                count = round(getattr(constants, large) / getattr(constants, small))
                yield Fact(large, (str(count),), {"foot": "feet", "inch": "inches"}.get(small, f"{small}s"))


def prefixes() -> Iterator[Fact]:
    return (Fact(f"10^{round(math.log10(getattr(constants, name)))}", (name,)) for name in _PREFIXES.split())


def greek_letters() -> Iterator[Fact]:
    spelt = (unicodedata.name(letter).split()[-1].lower() for letter in "αβγδεζηθικλμνξοπρστυφχψω")
    names = [name.replace("lamda", "lambda") for name in spelt]
    return (Fact(name, (following,)) for name, following in pairwise(names))


@cache
def _stored() -> dict[str, dict[str, Any]]:
    return dict(json.loads(_STORED.read_bytes()))


def _countries() -> dict[str, Any]:
    return _stored()["countries"]


def _names(code: str) -> tuple[str, ...]:
    own = _countries().get(code, {}).get("name", "").removeprefix("The ")
    return tuple(dict.fromkeys(filter(None, (own, _ENGLISH.territories.get(code), *_SHORT_NAMES.get(code, ())))))


def _spellings(name: str) -> tuple[str, ...]:
    british = {"aluminum": "aluminium", "cesium": "caesium", "sulfur": "sulphur"}
    return (name, british[name]) if name in british else (name,)


def _calendar_words(locale: Locale) -> Iterator[tuple[str, str]]:
    for kind in ("days", "months"):
        english, foreign = (getattr(each, kind)["stand-alone"]["wide"] for each in (_ENGLISH, locale))
        yield from ((english[key], foreign[key]) for key in sorted(english) if english[key] != foreign[key].title())
