"""An index of what a request's sources hold exactly: their words, numbers, dates and links."""

import re
from bisect import bisect_left
from collections import defaultdict
from decimal import Decimal
from functools import lru_cache
from itertools import pairwise

from knowsvc.claims.languages import language_of
from knowsvc.common.threads import cached_property
from knowsvc.signals.excerpts import Sentence, sentences_of
from knowsvc.tasks.layout import Passage
from knowsvc.text import numbers
from knowsvc.text.numbers import Number
from knowsvc.text.words import words

LINK = re.compile(r"(?:https?://|www\.)[^\s<>\"')\]]*[\w/]|(?<![\w.+-])[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63}){1,5}")
# Of a word or a number that stands in more sentences, only these are looked at.
_MOST_PLACES = 50


class Holdings:
    """A look-up takes time in proportion to what is looked up, and not to the sources."""

    def __init__(self, passages: tuple[Passage, ...]) -> None:
        self._passages = passages
        self.sentences = sentences_of(passages)
        self._by_word: dict[str, list[Sentence]] = defaultdict(list)
        self.pairs: set[tuple[str, str]] = set()
        for sentence in self.sentences:
            self.pairs.update(pairwise(words(sentence.text)))
            for word in sentence.words:
                self._by_word[word].append(sentence)

    def count(self, word: str) -> int:
        """How many sentences have it."""
        return len(self._by_word.get(word, ()))

    def with_word(self, word: str) -> list[Sentence]:
        return self._by_word.get(word, [])[:_MOST_PLACES]

    def with_words(self, said: list[str]) -> list[Sentence]:
        """The sentences that have these words in a row."""
        if not said:
            return []
        phrase = f" {' '.join(said)} "
        having = self.with_word(min(said, key=self.count))
        return [sentence for sentence in having if phrase in f" {' '.join(words(sentence.text))} "]

    def with_number(self, number: Number) -> list[tuple[Number, Sentence]]:
        """Whatever their sign and unit."""
        return [found for value in number.values for found in self._numbers.get(value, [])[:_MOST_PLACES]]

    def with_day(self, day: tuple[int, int]) -> list[Sentence]:
        return self._days.get(day, [])[:_MOST_PLACES]

    def has_rounded(self, number: Number) -> bool:
        """Whether they have a number that rounds to this one, or has its digits at another scale, as 5% has 0.05's."""
        for value in number.values:
            digits = value.normalize().as_tuple()
            if len(digits.digits) > 1 and digits.digits in self._digits:
                return True
            half = min(Decimal(5).scaleb(int(digits.exponent) - 1), value / 20)
            at = bisect_left(self._values, value - half)
            if at < len(self._values) and self._values[at] <= value + half:
                return True
        return False

    def has_link(self, link: str) -> bool:
        return _bare(link) in self._links

    @cached_property
    def language(self) -> str:
        return language_of("", max((passage.text for passage in self._passages), key=len, default=""))

    @cached_property
    def _numbers(self) -> dict[Decimal, list[tuple[Number, Sentence]]]:
        found = defaultdict(list)
        for sentence in self.sentences:
            for text in {sentence.text, numbers.with_digits(sentence.text, self.language)}:
                for number in numbers.numbers_in(text):
                    for value in number.values:
                        found[value].append((number, sentence))
        return found

    @cached_property
    def _values(self) -> list[Decimal]:
        return sorted(self._numbers)

    @cached_property
    def _digits(self) -> set[tuple[int, ...]]:
        return {value.normalize().as_tuple().digits for value in self._numbers}

    @cached_property
    def _days(self) -> dict[tuple[int, int], list[Sentence]]:
        found = defaultdict(list)
        for sentence in self.sentences:
            for day, _ in numbers.days_in(sentence.text, self.language):
                found[day].append(sentence)
        return found

    @cached_property
    def _links(self) -> set[str]:
        texts = (passage.text.replace("\\/", "/") for passage in self._passages)
        return {_bare(link) for text in texts for link in LINK.findall(text)}


# Each choice of a request, and each request of an application, has the same sources.
holdings_of = lru_cache(maxsize=16)(Holdings)


def _bare(link: str) -> str:
    return link.casefold().partition("://")[2].removeprefix("www.").rstrip("/") or link.casefold().removeprefix("www.")
