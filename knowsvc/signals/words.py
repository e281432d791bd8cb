"""A claim's words as arrays, each word with the tokens that spell it."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
from numpy.typing import NDArray

from knowsvc.chat.draft import Draft
from knowsvc.claims.statements import CITATION
from knowsvc.text.words import HAN, Span, normalise

# A number is one word, with its separators.
_WORD = re.compile(rf"[{HAN}]|\d+(?:[.,:/-]\d+)*(?![^\W_{HAN}])|[^\W_{HAN}]+")
_normalised = lru_cache(maxsize=16384)(normalise)
# In so few words, the first one's capital may be a name's.
_BARE_WORDS = 3
# Words of no more letters are mostly grammar.
SHORT_WORD = 3


@dataclass(frozen=True)
class Words:
    # All of the claim's tokens.
    tokens: slice
    # A row for each word: its first token, and the one after its last.
    starts: NDArray[np.intp]
    ends: NDArray[np.intp]
    lengths: NDArray[np.intp]
    # The claim's result, or else what it adds to the question. If it adds nothing, that is all of it.
    is_new: NDArray[np.bool_]
    is_number: NDArray[np.bool_]
    # It is a number, or begins with a capital inside the sentence.
    is_name: NDArray[np.bool_]
    adds_nothing: bool

    @classmethod
    def of(cls, draft: Draft, span: Span, result: Span | None, asked: frozenset[str], has_citations: bool) -> Self:
        """The draft must have tokens. A claim with no word, such as an empty list, counts as one."""
        offset, text = span[0], draft.spelled[span[0] : span[1]]
        if has_citations:
            text = CITATION.sub(lambda mark: " " * len(mark[0]), text)
        found = [(word[0], offset + word.start(), offset + word.end()) for word in _WORD.finditer(text)]
        texts, starts, ends = zip(*found or [(text, *span)], strict=True)
        if result:
            is_new = (np.array(starts) < result[1]) & (np.array(ends) > result[0])
        else:
            is_new = np.array([_normalised(word) not in asked for word in texts])
        is_number = np.array([word[:1].isdigit() for word in texts])
        is_capital = np.array([word[:1].isupper() for word in texts])
        is_capital[0] &= len(texts) <= _BARE_WORDS
        first_tokens, last_tokens = draft.covering([*starts, span[0]], [*ends, span[1]])
        return cls(
            tokens=slice(int(first_tokens[-1]), int(last_tokens[-1])),
            starts=first_tokens[:-1],
            ends=last_tokens[:-1],
            lengths=np.subtract(ends, starts),
            is_new=is_new if is_new.any() else ~is_new,
            is_number=is_number,
            is_name=is_number | is_capital,
            adds_nothing=not is_new.any(),
        )

    @property
    def telling_tokens(self) -> NDArray[np.intp]:
        """Those of its new words, without the short ones."""
        telling = self.is_new & (self.is_name | (self.lengths > SHORT_WORD))
        chosen = telling if telling.any() else self.is_new
        spans = zip(self.starts[chosen], self.ends[chosen], strict=True)
        return np.array([token for start, end in spans for token in range(start, end)])
