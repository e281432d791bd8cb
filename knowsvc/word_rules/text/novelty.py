"""The words that an answer adds to its question. The rest of a fluent answer is an echo, or grammar."""

from functools import lru_cache

from knowsvc.text.words import words

GRAMMAR = frozenset(
    words(
        "a also an and are as at be been being but by called did do does for from had has have he her his in is "
        "it its known named not of on or s she that the their these they this those to was were what which who with"
    )
)


def claim_of(text: str, question: str) -> list[str]:
    """The new words, or all of them where none is new."""
    asked = word_set(question)
    return [word for word in words(text) if word not in asked and word not in GRAMMAR] or words(text) or [text]


# Each sentence of a long answer is held against the same question.
@lru_cache(maxsize=2)
def word_set(text: str) -> frozenset[str]:
    return frozenset(words(text))
