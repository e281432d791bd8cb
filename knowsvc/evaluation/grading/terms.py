"""A text as the terms by which names and spans are compared: its words' stems, with their places."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from Stemmer import Stemmer

from knowsvc.evaluation.grading.aliases import respelled
from knowsvc.evaluation.grading.quantities import in_digits
from knowsvc.text.words import HAN, HANGUL, normalise

NEGATION = re.compile(r"(?i)\b(?:not|no(?! doubt)|never|cannot|neither|without)\b|n['’]t\b")
# `\w` leaves out the vowel signs of the scripts of India and South-East Asia.
_WORD = re.compile(rf"[{HAN}]|[{HANGUL}]+|(?:[^\W_{HAN}{HANGUL}]|[\u0300-\u036f\u0900-\u0963\u0966-\u0eff])+")
_SKIPPED = re.compile(r"(?i)\bthe\b|(?<=\w)['’]s\b|(?<=[0-9] )(?:to(?= [0-9])|per ?cent\b)")
_FUNCTION_WORDS = (
    "a an and or of in on at to for from by with as into onto through via about around approximately that this these "
    "those it its they their them he his him she her we our you your is are was were be been being has have had do "
    "does did can could will would may might should which who whom whose what when where why how there also very "
    "such so some other called known named because due de del la el los las en y"
)


@lru_cache(maxsize=65536)
def stem(word: str) -> str:
    word = normalise(word)
    if not (3 < len(word) < 40 and word.isascii()):
        return word
    # Snowball keeps a creed apart from its adjective, and a place from its people.
    word = re.sub(r"(?<=cra)tic\Z", "cy", re.sub(r"(?<=\w{4})ists?\Z", "ism", word))
    # A stemmer keeps state, so threads cannot share one.
    return re.sub(r"(?<=\w{3}[ci]a)n\Z", "", Stemmer("english", 0).stemWord(word))


FUNCTION_WORDS = frozenset(_FUNCTION_WORDS.split())
FUNCTION_TERMS = frozenset(map(stem, FUNCTION_WORDS))


@dataclass(frozen=True, slots=True)
class Text:
    """A respelled text, and its terms. "The", a possessive's ending, a range's "to" and "percent" are none."""

    text: str
    terms: tuple[str, ...]
    spans: tuple[tuple[int, int], ...]
    # The terms that are not function words.
    content: frozenset[str]

    @staticmethod
    @lru_cache(maxsize=1024)
    def of(text: str, language: str | None) -> "Text":
        text = respelled(in_digits(text, language))
        words = list(_WORD.finditer(_SKIPPED.sub(lambda skipped: " " * len(skipped[0]), text)))
        terms = tuple(stem(word[0]) for word in words)
        return Text(text, terms, tuple(word.span() for word in words), frozenset(terms) - FUNCTION_TERMS)

    def find(self, terms: Sequence[str]) -> list[range]:
        """Each run of exactly these terms."""
        size, wanted = len(terms), tuple(terms)
        starts = (at for at, term in enumerate(self.terms) if size and term == wanted[0])
        return [range(at, at + size) for at in starts if self.terms[at : at + size] == wanted]

    def span(self, run: range) -> tuple[int, int]:
        return self.spans[run[0]][0], self.spans[run[-1]][1]

    def is_capitalised(self, at: int) -> bool:
        return self.text[self.spans[at][0]].isupper()

    def adjoin(self, at: int, other: int) -> bool:
        """Whether both terms exist, with only a space or a hyphen between them."""
        first, second = sorted((at, other))
        if first < 0 or second >= len(self.terms):
            return False
        return self.text[self.spans[first][1] : self.spans[second][0]] in (" ", "-")
