"""Find the sentences of the sources that bear on a claim: by their meaning, and by the rare words that they share."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from knowsvc.claims.network import Vectors
from knowsvc.protocol import Json
from knowsvc.stats.tally import Floats
from knowsvc.tasks.layout import Passage
from knowsvc.text import sentences
from knowsvc.text.words import Span, words

# Of longer sources, only the sentences that share most with the reply and the question are embedded.
MOST_SENTENCES = 400
# An excerpt has this many sentences, and more while it is shorter than that many bytes, and its claim's several times.
FEWEST_SENTENCES = 3
EXCERPT_BYTES = 400
BYTES_PER_BYTE = 2
MOST_BYTES = 1500
# Beside the claim's meaning: the weights of its words, and of the question's meaning and words.
WORDS_WEIGHT = 0.6
QUESTION_WEIGHT = 0.4

_LONGEST_SENTENCE = 400
_LONGEST_HEADING = 120
_LINE = re.compile(r"\S(?:[^\n]|(?<=[a-z]-)\n(?=[a-z])|(?<=[a-z,])\n(?=[a-z]+ [a-z]))*")
# A record of JSON, or else as much as fits up to a comma or a space.
_PIECE = re.compile(
    rf"(?s)\S.{{0,{_LONGEST_SENTENCE}}}?\}}+,|\S.{{0,{_LONGEST_SENTENCE}}}(?:\Z|,(?=\s|\"))|\S.{{0,{_LONGEST_SENTENCE}}}"
)
_ESCAPES = re.compile(r"(?:\\u[0-9a-fA-F]{4})+|\\[n\"/]")
_BROKEN_WORD = re.compile(r"(?<=[a-z])-\n(?=[a-z])")


class Sentence(NamedTuple):
    # As it reads, without JSON's escapes or a line's broken words.
    text: str
    words: frozenset[str]
    passage: Passage
    span: Span
    # The title or the table's header that it stands under, if there is one.
    heading: str = ""

    @property
    def place(self) -> Json:
        return place_in(self.passage, self.span)


class Excerpt(NamedTuple):
    text: str
    nearness: float = 0.0
    relevance: float = 0.0
    place: Json | None = None


def place_in(passage: Passage, span: Span) -> Json:
    start, end = passage.start + span[0], passage.start + span[1]
    return {"message": passage.message, "document": passage.document, "start": start, "end": end}


# Each choice of a request, and each request of an application, has the same sources.
@lru_cache(maxsize=16)
def sentences_of(passages: tuple[Passage, ...]) -> list[Sentence]:
    found = []
    for passage in passages:
        heading, last_end = "", 0
        for start, end in _spans(passage.text):
            text = _readable(passage.text[start:end])
            opens_paragraph = not last_end or passage.text.count("\n", last_end, start) > 1
            last_end = end
            if not (own := frozenset(words(text))):
                continue
            if opens_paragraph and not heading.startswith("#"):
                heading = ""
            if _is_heading(text, heading, opens_paragraph):
                found.append(Sentence(text, own, passage, (start, end)))
                heading = text
            else:
                found.append(Sentence(text, own, passage, (start, end), heading))
    return found


def candidates(passages: tuple[Passage, ...], texts: Sequence[str]) -> list[Sentence]:
    """The sentences that may bear on one of these texts, in their order."""
    every = sentences_of(passages)
    if len(every) <= MOST_SENTENCES:
        return every
    best = _shared_words(every, texts).max(axis=0)
    return [every[at] for at in sorted(np.argsort(-best, kind="stable")[:MOST_SENTENCES])]


def choose(found: Sequence[Sentence], question: str, statements: Sequence[str], vectors: Vectors) -> list[Excerpt]:
    """An excerpt for each statement. `vectors` has a row for the question, each statement and each sentence."""
    if not found:
        return [Excerpt("")] * len(statements)
    cosines = vectors[: 1 + len(statements)] @ vectors[1 + len(statements) :].T
    scores = cosines + WORDS_WEIGHT * _shared_words(found, [question, *statements])
    to_question = scores[0] * QUESTION_WEIGHT if question else 0
    excerpts = []
    for row, statement in enumerate(statements, 1):
        ranked = np.argsort(-(scores[row] + to_question), kind="stable")
        chosen = sorted(_enough(found, ranked.tolist(), statement))
        nearest = int(ranked[0])
        text = " ".join(_with_headings([found[at] for at in chosen]))
        excerpts.append(Excerpt(text, float(cosines[row, nearest]), float(cosines[0, nearest]), found[nearest].place))
    return excerpts


def _with_headings(chosen: Sequence[Sentence]) -> Iterator[str]:
    last = ""
    for sentence in chosen:
        if sentence.heading and sentence.heading != last:
            yield sentence.heading
        yield sentence.text
        last = sentence.heading or sentence.text


def _is_heading(text: str, current: str, opens_paragraph: bool) -> bool:
    if len(text) > _LONGEST_HEADING:
        return False
    if text.startswith("|"):
        return not current.startswith("|")
    return text.startswith("#") or (opens_paragraph and (text[-1].isalnum() or text[-1] in ":)"))


def _enough(found: Sequence[Sentence], ranked: Sequence[int], statement: str) -> Iterator[int]:
    wanted = min(EXCERPT_BYTES + BYTES_PER_BYTE * _size(statement), MOST_BYTES)
    size = 0
    for count, at in enumerate(ranked):
        size += _size(found[at].text)
        if count >= FEWEST_SENTENCES and size > wanted:
            return
        yield at


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))


def _shared_words(found: Sequence[Sentence], texts: Sequence[str]) -> Floats:
    """A row for each text: the share of its words that each sentence has. A word counts by its rarity."""
    said = [set(words(text)) for text in texts]
    vocabulary = set().union(*said)
    shared = [sentence.words & vocabulary for sentence in found]
    counts = Counter(word for each in shared for word in each)
    rarity = {word: math.log(1 + len(found) / count) for word, count in counts.items()}
    shares = np.zeros((len(texts), len(found)))
    for row, own in enumerate(said):
        total = sum(rarity.get(word, 1) for word in own) or 1
        shares[row] = [sum(rarity[word] for word in each & own) / total for each in shared]
    return shares


def _spans(text: str) -> Iterator[Span]:
    for line in _LINE.finditer(text):
        is_json = line[0].startswith(("{", "[{"))
        for start, end in [(0, len(line[0]))] if is_json else sentences.boundaries(_one_line(line[0]), "en"):
            start, end = line.start() + start, line.start() + end
            for piece in _PIECE.finditer(text, start, end):
                yield piece.start(), piece.start() + len(piece[0].rstrip())


def _readable(text: str) -> str:
    text = _ESCAPES.sub(lambda escape: json.loads(f'"{escape[0]}"'), _BROKEN_WORD.sub("", text))
    return " ".join(text.split())


def _one_line(text: str) -> str:
    """Of the same length. Half of a surrogate pair would stop the sentence splitter."""
    return text.replace("\n", " ").encode(errors="replace").decode()
