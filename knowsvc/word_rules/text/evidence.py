"""An index of passages by sentence, which finds the sentence that a few terms best match."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

from knowsvc.common.threads import cached_property
from knowsvc.word_rules.text.terms import Term, terms, unit_of

# A passage is no Markdown reply, and may be long, so a plain pattern finds the ends of its sentences.
_SENTENCE_END = re.compile(r"(?<!\b[A-Z])(?<!\b[A-Z][a-z])(?<!\bMrs)(?<!\.[a-z])[.!?][\"”)]?(?=\s+[^\sa-z])|[\n。！？]")
_MOST_TERMS = 80
# A term that is in more sentences than this points to none of them.
_MOST_PLACES = 100


class Excerpt:
    """One sentence of a passage, or a stretch of a very long one."""

    def __init__(self, passage: int, start: int, end: int, own: list[Term]) -> None:
        self.passage, self.start, self.end, self.terms = passage, start, end, own
        self.keys = {term.key for term in own}

    @cached_property
    def content(self) -> list[Term]:
        return [term for term in self.terms if term.is_content]


class Index:
    """The excerpts of some passages, and which of them hold each term."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._texts = texts
        self.excerpts = [each for at, text in enumerate(texts) for each in _excerpts(at, text)]
        self._places: dict[str, list[int]] = defaultdict(list)
        for at, excerpt in enumerate(self.excerpts):
            for key in excerpt.keys:
                self._places[key].append(at)

    def __contains__(self, key: object) -> bool:
        return key in self._places

    @cached_property
    def pairs(self) -> set[tuple[str, str]]:
        """The keys that follow each other somewhere."""
        return {(one.key, other.key) for each in self.excerpts for one, other in pairwise(each.terms)}

    def units(self, excerpt: Excerpt, key: str) -> set[str | None]:
        """What this number measures, at each of its places in the excerpt."""
        return {unit_of(self._texts[excerpt.passage], term) for term in excerpt.terms if term.key == key}

    def weight(self, key: str) -> float:
        """1 for a term that is in one excerpt or none, and less the more of them hold it."""
        return 1 / math.sqrt(len(self._places.get(key, ())) or 1)

    def total_weight(self, keys: Iterable[str]) -> float:
        return math.fsum(map(self.weight, keys))

    def scores(self, wanted: Mapping[str, float]) -> defaultdict[int, float]:
        """For each excerpt with any of these keys, the sum of their weights, each times its factor."""
        scores = defaultdict[int, float](float)
        for key, factor in sorted(wanted.items()):  # The order of a sum must not decide a tie.
            weight = factor * self.weight(key)
            for at in self._places.get(key, [])[:_MOST_PLACES]:
                scores[at] += weight
        return scores


def _excerpts(passage: int, text: str) -> Iterable[Excerpt]:
    ends = iter([*(found.end() for found in _SENTENCE_END.finditer(text)), len(text)])
    own: list[Term] = []
    end = 0
    for term in [*terms(text), Term("", "function", len(text), len(text))]:
        if own and (term.start >= end or len(own) == _MOST_TERMS):
            stop = end if term.start >= end else own[-1].end
            yield Excerpt(passage, own[0].start, own[0].start + len(text[own[0].start : stop].rstrip()), own)
            own = []
        while end <= term.start < len(text):
            end = next(ends)
        own.append(term)
