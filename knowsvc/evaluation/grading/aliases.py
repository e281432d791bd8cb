"""Grading an answer against gold aliases, by its words alone."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from knowsvc.text.words import HANGUL, words

# Only a leading one is dropped: the "A" of "vitamin A" is the whole answer.
_ARTICLES = frozenset({"a", "an", "el", "la", "los", "las"})
# Punctuation that carries meaning is rewritten before `words` would turn it into spaces.
_SPELLINGS = (
    (re.compile(r"(?<![0-9.,])[1-9][0-9]{0,2}(?:,[0-9]{3})+(?![0-9])"), lambda m: m[0].replace(",", "")),
    (re.compile(r"(?<=[0-9])\.0+(?![0-9])"), lambda m: ""),
    (re.compile(r"(?<=[0-9])(?:\.(?=[0-9])|,(?=[0-9]{1,2}(?![0-9,])))"), lambda m: "point"),
    (re.compile(r"(?<![^\s(\"*:=是为])[-−](?=[0-9])|\b[Mm]inus (?=[0-9])"), lambda m: "minus"),
    (re.compile(r"(?ai)\b[a-z](?:\.[a-z]\b|\. [a-z](?=\.))+"), lambda m: re.sub("[. ]", "", m[0])),
    (re.compile(r"(?ai)(?<=\b[a-z])\+\+"), lambda m: "plusplus "),
    (re.compile(r"(?ai)(?<=\b[a-z])[#♯]"), lambda m: "sharp "),
    (re.compile("&"), lambda m: " and "),
)
# What Korean attaches to a noun: case particles, and the endings of "to be".
_PARTICLES = (
    "(?:은|는|이|가|을|를|의|에서|에게|에|으로|로|와|과|도|만|부터|까지|보다|처럼|께서|랑"
    "|입니다|이?(?:다|에요|예요|야|며|고|라고|라는|죠|지만)|(?:이었|였)(?:습니다|어요|다|고)){0,2}"
)
_KOREAN = re.compile(f"[{HANGUL}]")
# A capital that no sentence start explains, or a word with nothing after it, is a name and no article.
_LETTER_A = re.compile(r"[\w,:] [\"'(*]*A\b|\b[Aa]\b(?! +\w)|^A (?:is|was)\b")


def matches_alias(answer: str, aliases: Sequence[str]) -> bool:
    """Whether the answer holds any alias as whole words, case, accents, punctuation and articles aside."""
    said = f" {' '.join(_terms(answer))} "
    return any(_holds(answer, said, alias) for alias in aliases)


def matches_exactly(answer: str, aliases: Sequence[str]) -> bool:
    """Whether the answer is an alias and nothing more, normalised as for `matches_alias`."""
    said = _name(answer)
    if not said:
        return bool(answer.strip()) and answer.strip() in map(str.strip, aliases)
    return any(said == _name(alias) for alias in aliases)


def respelled(text: str) -> str:
    """The text with its meaningful punctuation, as in "C++" or "-3.5", spelled out."""
    text = unicodedata.normalize("NFKC", text)
    for pattern, spelling in _SPELLINGS:
        text = pattern.sub(spelling, text)
    return text


def _holds(answer: str, said: str, alias: str) -> bool:
    name = _name(alias)
    if not name:  # nothing but symbols, such as "%"
        tokens = (token.strip("\"'.,") for token in answer.split())
        return matches_exactly(answer, [alias]) or alias.strip() in filter(None, tokens)
    if name == "a":
        return _name(answer) == name or _LETTER_A.search(answer) is not None
    if name.split()[0] == "the":  # nothing but articles, such as the band The The
        return f" {name} " in f" {' '.join(words(answer))} "
    if _KOREAN.search(name):  # writers disagree on the spaces inside a name
        spaced = " ?".join(map(re.escape, name.replace(" ", "")))
        return re.search(f" {spaced}{_PARTICLES} ", said) is not None
    return f" {name} " in said


@lru_cache(maxsize=16384)
def _name(text: str) -> str:
    terms = _terms(text)
    return " ".join(terms[1:] if len(terms) > 1 and terms[0] in _ARTICLES else terms)


def _terms(text: str) -> list[str]:
    terms = words(respelled(text))
    return [term for term in terms if term != "the"] or terms
