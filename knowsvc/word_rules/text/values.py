"""Whether a text holds a value: word for word, or as a number or a date that it writes in another way."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from knowsvc.common.threads import cached_property
from knowsvc.text.words import words
from knowsvc.word_rules.text.dates import Date, agree, dates_in, read_date, readings
from knowsvc.word_rules.text.terms import terms

_AMOUNT = re.compile(r"(?i)(?<![\d.,])(\d[\d,]{0,20}(?:\.\d{1,12})?) ?(%|per ?cent|k\b|thousand|[mb]illion|p\.?m\b)")
_SCALES = {"%": 0.01, "pe": 0.01, "k": 1e3, "th": 1e3, "mi": 1e6, "bi": 1e9}
_NUMBER = re.compile(r"[-+]?\d{1,30}(?:\.\d{1,30})?(?:e[-+]?\d{1,2})?", re.IGNORECASE)
_TIME = re.compile(r"(\d\d?):(\d\d)(?::00)?")


class Values:
    """An index of some texts. A look-up takes time in proportion to the value, and not to the texts."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._text = "\n".join(texts)
        in_order = words(self._text)
        self._words, self._pairs = set(in_order), set(pairwise(in_order))

    def holds(self, value: object) -> bool:
        text = str(value)
        if isinstance(value, int | float) or (_NUMBER.fullmatch(text) and not text.startswith("0")):
            return _rounded(text) in self._numbers or text in self._words
        if (said := words(text)) and self._words.issuperset(said) and self._pairs.issuperset(pairwise(said)):
            return True
        if time := _TIME.fullmatch(text):
            return time[2] == "00" and _rounded(time[1]) in self._numbers
        return any(agree(date, other) for date in read_date(text) for other in self._dates.get(date[1:], ()))

    def share_found(self, value: object) -> float:
        """The share of the value's words that the texts have, in any order and inflection."""
        keys = [term.key for term in terms(str(value))]
        return 1.0 if self.holds(value) else sum(key in self._keys for key in keys) / max(1, len(keys))

    @cached_property
    def _keys(self) -> set[str]:
        return {term.key for term in terms(self._text)}

    @cached_property
    def _numbers(self) -> set[float]:
        written = (*self._keys, *_NUMBER.findall(self._text), *_amounts(self._text))
        return {_rounded(each) for each in written if _NUMBER.fullmatch(each)}

    @cached_property
    def _dates(self) -> dict[tuple[int | None, ...], set[Date]]:
        """By month and day."""
        dates: dict[tuple[int | None, ...], set[Date]] = defaultdict(set)
        for date in (date for found in dates_in(self._text) for date in readings(found)):
            dates[date[1:]].add(date)
        return dates


def _amounts(text: str) -> Iterator[str]:
    """What 5%, 2 million and 7 pm are to a program."""
    for number, unit in _AMOUNT.findall(text):
        amount, scale = float(number.replace(",", "")), _SCALES.get(unit[:2].lower())
        yield f"{amount * scale if scale else amount + 12:.12g}"


def _rounded(number: str) -> float:
    """Its sign may be a word in the text, such as "below"."""
    return abs(float(f"{float(number):.15g}"))
