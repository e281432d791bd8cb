"""The value of a number however it is written, with its unit."""

import re
import unicodedata
from fractions import Fraction
from math import prod
from typing import NamedTuple

from text_to_num import alpha2digit

from knowsvc.evaluation.questions import Question

# These are the other languages that text2num reads. All of them write a decimal comma.
_LANGUAGES = frozenset({"de", "es", "fr", "it", "nl", "pt"})
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "k": 10**3, "million": 10**6, "billion": 10**9}
_SCALES |= {"bn": 10**9, "trillion": 10**12, "万": 10**4, "만": 10**4, "亿": 10**8, "억": 10**8}
_DIGITS = (
    r"(?:[0-9]{1,3}(?:(?:[, \u00a0\u2009\u202f'’]|\{,\}|\\,)[0-9]{3}(?![0-9])){1,8}(?:[.,][0-9]+)?"
    r"|[0-9]{1,2}(?:,[0-9]{2}){1,4},[0-9]{3}(?![0-9])|[0-9]{1,3}(?:\.[0-9]{3}){2,8}(?:,[0-9]+)?"
    r"|[0-9]{1,3}\.[0-9]{3},[0-9]+|[0-9]+(?:\.[0-9]+|,[0-9]{1,2}(?![0-9]|,[0-9]))?|(?<![\w.])\.[0-9]+)"
)
_FRACTION = r"(?:[0-9]{1,9} ?)?(?:\\[dt]?frac\{-?[0-9.]+\}\{[0-9.]+\}|[¼-¾⅐-⅞])|(?:[0-9]{1,9} )?[0-9]+[/⁄][0-9]+"
_POWER = r"(?:[eE][-+]?[0-9]{1,3}\b| ?(?:[x×*]|\\times) ?10\^\{?[-−]?[0-9]{1,3}\}?)"
_SCALE = r"(?: (?i:hundred|thousand|[mb]illion|trillion|dozen)\b){1,2}|(?:[kK]|bn)\b|[万亿만억]"
# A dash is a minus sign unless it follows a number or a word, or is a bullet.
_SIGN = r"(?<![0-9A-Za-z)%-])[-−–](?:\\?[$€£¥])?|\b(?i:minus|negative) (?<![0-9] minus )[$€£¥]?"
# A number in digits. text2num writes those in words so.
NUMBER = re.compile(
    rf"(?P<sign>{_SIGN})?(?<![0-9A-Za-z_^])(?<!\^\{{)(?:(?P<fraction>{_FRACTION})|(?P<digits>{_DIGITS})"
    rf"(?P<power>{_POWER})?)(?P<scale>{_SCALE})?(?P<percent> ?\\?%| per ?cent\b)?"
)
# For each dimension, its units' spellings and their size in a common unit.
_SIZES = {
    "length": {
        "mm|millimet(?:er|re)s?": "0.001",
        "cm|centimet(?:er|re)s?": "0.01",
        "m|met(?:er|re|ro)s?": "1",
        "km|kilomet(?:er|re)s?": "1000",
        "inch(?:es)?": "0.0254",
        "ft|f(?:oo|ee)t": "0.3048",
        "yards?": "0.9144",
        "mi|miles?": "1609.344",
    },
    "mass": {"mg|milligrams?": "0.001", "g|grams?": "1", "kg|kilo(?:gram)?s?": "1000", "lbs?": "453.59237"},
    "volume": {"ml|millilit(?:er|re)s?": "0.001", "l|lit(?:er|re)s?": "1", "gal|gallons?": "3.785411784"},
    "time": {
        "sec(?:ond)?s?": "1",
        "min(?:ute)?s?": "60",
        "h|hrs?|hours?": "3600",
        "days?": "86400",
        "weeks?": "604800",
    },
    "calendar": {"months?": "1", "years?": "12", "decades?": "120", "centur(?:y|ies)": "1200"},
    "dollars": {r"\$|usd|dollars?": "1", "cents?": "0.01"},
    "euros": {"€|eur|euros?": "1"},
    "sterling": {"£|gbp": "1"},
    "celsius": {"° ?c|(?:degrees? )?(?:celsius|centigrade)": "1"},
    "fahrenheit": {"° ?f|(?:degrees? )?fahrenheit": "1"},
    "before the era": {r"b\.?c\.?(?:e\.?)?": "1"},
    "in the era": {r"a\.?d\.?|ce": "1"},
}
_UNITS = [(dimension, Fraction(size)) for dimension, sizes in _SIZES.items() for size in sizes.values()]
_UNIT = re.compile(
    "[ -]?(?:{})(?![a-z])".format("|".join(f"({spelling})" for sizes in _SIZES.values() for spelling in sizes)),
    re.IGNORECASE,
)
_BEFORE = re.compile(r"(?i)(?:(?:about|around|approximately|roughly|nearly|almost|some) |[~≈])?(?:US)?\\?[$€£¥]? ?")
_NOUN = re.compile(r"°| [a-z][a-z/-]*(?: [a-z/-]+){0,2}")
_ASKS_AMOUNT = re.compile(r"(?i)\bhow (?!d[oi]|is|are|was|were|can)\w+|\bnumber\b|\bcu[aá]nt")
_LONGEST = 100


class Quantity(NamedTuple):
    value: Fraction
    # How many decimals it was written with.
    decimals: int = 0
    percent: bool = False
    # The factor of a word such as "million", which is already in the value.
    scale: int = 1
    # Its dimension, and its size in that dimension's common unit.
    unit: tuple[str, Fraction] | None = None

    def equals(self, said: "Quantity") -> bool:
        """Whether `said` is this gold quantity. A unit or a percent sign may be left out, but not changed."""
        value = said.value
        if self.unit and said.unit:
            if self.unit[0] != said.unit[0]:
                return False
            value *= said.unit[1] / self.unit[1]
        if value == self.value:
            return True
        if self.percent != said.percent:
            return self.value == (value / 100 if said.percent else value * 100)
        if self.decimals >= 2:
            return round(value / self.scale, self.decimals) == self.value / self.scale
        recurring = 10**30 % self.value.denominator != 0
        return recurring and said.decimals >= 2 and round(self.value, said.decimals) == value


def in_digits(text: str, language: str | None, least: int = 0) -> str:
    """The text with its number words as digits, but for lone ones below `least`."""
    return str(alpha2digit(text.encode(errors="replace").decode(), language if language in _LANGUAGES else "en", least))


def read_quantity(text: str, question: Question | None = None) -> Quantity | None:
    """The quantity, if the text is one and nothing more. A noun may follow it where the question asks for an amount."""
    language = question.language if question else None
    text = legible(text, language).strip().removesuffix(".")
    text = text[1:-1] if text.startswith("$") and text.endswith("$") else text
    number = NUMBER.match(text, next(_BEFORE.finditer(text)).end())
    if not number or not (quantity := quantity_of(number, language)):
        return None
    rest = text[number.end() :]
    counted = question and _NOUN.fullmatch(rest) and _ASKS_AMOUNT.search(question.question)
    return quantity if not rest or _UNIT.fullmatch(rest) or counted else None


def legible(text: str, language: str | None, least: int = 0) -> str:
    """The text with its numbers in a form that `NUMBER` finds. The "million" of "2.5 million" stays a word."""
    text = re.sub("[０-９．％－]", lambda wide: unicodedata.normalize("NFKC", wide[0]), text)
    pieces, start = [], 0
    for number in NUMBER.finditer(text):
        if number["scale"]:
            pieces += [in_digits(text[start : number.start()], language, least), number[0]]
            start = number.end()
    return "".join([*pieces, in_digits(text[start:], language, least)])


def quantity_of(number: re.Match[str], language: str | None) -> Quantity | None:
    """The quantity at a match of `NUMBER`, or None where it has no value, as with "1/0"."""
    if len(number[0]) > _LONGEST:
        return None
    digits = _plain(number["digits"] or "0", language)
    try:
        value = _of_fraction(number["fraction"]) if number["fraction"] else Fraction(digits)
    except (ValueError, ZeroDivisionError):
        return None
    if number["power"]:
        value *= Fraction(10) ** int(re.findall("-?[0-9]+", number["power"].replace("−", "-"))[-1])
    scale = prod(_SCALES[word] for word in (number["scale"] or "").lower().split())
    symbol = re.search("[$€£]", number.string[max(0, number.start() - 1) : number.start()] + (number["sign"] or ""))
    unit = _UNIT.match(symbol[0]) if symbol else _UNIT.match(number.string, number.end())
    return Quantity(
        value * scale * (-1 if number["sign"] else 1),
        decimals=0 if number["power"] else len(digits.partition(".")[2]),
        percent=bool(number["percent"]),
        scale=scale,
        unit=_UNITS[unit.lastindex - 1] if unit and unit.lastindex else None,
    )


def _plain(digits: str, language: str | None) -> str:
    """Without separators, and with a decimal point. The language decides only what "1.200" and "1,200" are."""
    digits = re.sub(r"[^0-9.,]", "", digits.replace("\\,", ""))
    marks = re.findall("[.,]", digits)
    if not marks:
        return digits
    whole, _, last = digits.rpartition(marks[-1])
    if len(marks) > 1:
        separates = len(set(marks)) == 1
    else:
        separates = len(last) == 3 and whole.strip("0") != "" and marks[0] == ("." if language in _LANGUAGES else ",")
    return re.sub("[.,]", "", whole) + ("" if separates else ".") + last


def _of_fraction(text: str) -> Fraction:
    spelled = unicodedata.normalize("NFKC", re.sub("(?=[¼-¾⅐-⅞])", " ", text))
    *whole, above, below = map(Fraction, re.findall(r"-?[0-9.]+", spelled))
    return sum(whole) + above / below
