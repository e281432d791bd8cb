"""Which of the listed options a reply chooses."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from knowsvc.text.words import HAN, HANGUL, normalise
from knowsvc.word_rules.text.stance import alternatives, announced, denied

# Signs, decimal points and operators stay, since they may be all that tells two options apart.
_TERM = re.compile(
    rf"(?:(?<!\w)[-−])?[0-9]+(?:[.,/][0-9]+)*|[{HAN}]|[{HANGUL}]+|[^\W_0-9{HAN}{HANGUL}]+(?:\+\+|#)?|[<>≤≥+×÷]"
)
_LABEL = re.compile(r"(?<![0-9A-Za-zÀ-ɏ°'’-])(?<![0-9][.,])([A-Za-z]|[1-9][0-9]?)(?![0-9A-Za-zÀ-ɏ°%-]|['’.,]\w)")
_NAMED = re.compile(r"(?i)\b(?:option|choice|letter|number) [*(#]*\Z")
_SET_OFF = re.compile(r"[*_`\"'$]*(?:[.:)\]}]|,| [-–—] |[ \t]*(?:\n|\Z))")
# "A" and "I" are words too, and a capital after a noun is part of a name, as in "vitamin C".
_WORD_GOES_ON = re.compile(r" (?!(?:is|was|or|and|nor|because|since|seems|would be)\b)\w")
_LEADS_TO_LABEL = re.compile(
    r"(?i)(?:[^a-z ] *|\b(?:is|be|was|s|so|not|n?or|and|but|than|of|out|say|think|believe|guess|choose|pick|select"
    r"|with|for|\w+ly|thus|hence|therefore|then|maybe|perhaps|n?either|both|answer|es|la) +)\Z"
)
_LINE_START = re.compile(r"(?:\A|\n)[ \t*_`\"'(\[#>$-]*\Z")
_BETWEEN_LABEL_AND_TEXT = re.compile(r"(?i)[\s*_`\"'.:,()\[\]$–—-]*(?:(?:an?|the) )?")
_CONCLUSION = re.compile(r"(?i)\b(?:so|thus|hence|therefore|leaves),? (?:it(?: is|['’]s| must be) )?[*(\"']*\Z")
_SENTENCE_END = re.compile(r"[.!?]\s|[\n。]|\Z")
_REACH = 32


@dataclass(frozen=True, slots=True)
class Chosen:
    """An option's place in its list, from 0, and the span of the reply that names it."""

    index: int
    start: int
    end: int


def chosen_option(reply: str, options: Sequence[str]) -> Chosen | None:
    """The option that the reply chooses by its letter, its number from 1, or its text.

    None is chosen by a reply that denies the options it names, or that names several and settles on none.
    """
    mentions = _mentions(reply, options)
    undecided = {
        each
        for one, other in pairwise(mentions)
        if one.index != other.index and alternatives(reply, one.end, other.start)
        for each in (one, other)
    }
    held = [each for each in mentions if each not in undecided and not denied(reply, each.start, each.end)]
    if not held:
        return None
    if stated := [each for each in held if announced(reply, each.start, each.end)]:
        return stated[-1]
    heads = [each for each in held if _heads_a_line(reply, each)]
    if _agree(heads) and not _is_listed(reply, heads[0], held):
        return heads[0]
    if _follows(_CONCLUSION, reply, held[-1].start):
        return held[-1]
    if heads:
        return None
    stop = next(_SENTENCE_END.finditer(reply, held[0].end)).start()
    return held[0] if _agree([each for each in held if each.start <= stop]) else None


def _agree(mentions: Sequence[Chosen]) -> bool:
    return len({each.index for each in mentions}) == 1


def _heads_a_line(reply: str, mention: Chosen) -> bool:
    """Whether it opens a line, and punctuation sets it or its label off from what follows."""
    set_off = _SET_OFF.match(reply, mention.end) or _SET_OFF.match(reply, mention.start + 1)
    return bool(set_off) and _follows(_LINE_START, reply, mention.start)


def _is_listed(reply: str, head: Chosen, mentions: Sequence[Chosen]) -> bool:
    """Whether another option comes straight after it, as in "red, green, blue"."""
    after = next((each for each in mentions if each.start >= head.end), head)
    return after.index != head.index and reply[head.end : after.start].strip() in (",", ", and")


def _follows(cue: re.Pattern[str], reply: str, start: int) -> bool:
    return cue.search(reply, max(0, start - _REACH), start) is not None


def _mentions(reply: str, options: Sequence[str]) -> list[Chosen]:
    """In order. A label and the text after it are one mention, and the label says of which option."""
    texts = {each.start: each for each in _texts(reply, options)}
    inside = {at for each in texts.values() for at in range(each.start, each.end)}
    found = []
    for label in _LABEL.finditer(reply):
        index = int(label[0]) - 1 if label[0].isdigit() else ord(label[0].upper()) - ord("A")
        if index >= len(options):
            continue
        gap = next(_BETWEEN_LABEL_AND_TEXT.finditer(reply, label.end()))
        text = texts.get(gap.end())
        if text and text.index == index and (label[0] != "a" or gap[0] != " "):
            del texts[text.start]
            texts.pop(label.start(), None)
            found.append(Chosen(index, label.start(), text.end))
        elif label.start() not in inside and _is_label(reply, label):
            labelled = text and gap[0].strip() not in ("", ",") and "\n" not in gap[0]
            end = texts.pop(text.start).end if text and labelled and _SET_OFF.match(reply, text.end) else label.end()
            found.append(Chosen(index, label.start(), end))
    return sorted([*found, *texts.values()], key=lambda each: each.start)


def _is_label(reply: str, label: re.Match[str]) -> bool:
    start, end = label.span()
    if _follows(_NAMED, reply, start):
        return True
    opens = _follows(_LINE_START, reply, start)
    if not label[0].isupper():
        bracketed = label[0].islower() and reply[start - 1 : start] == "("
        return bool(_SET_OFF.match(reply, end)) and (opens or bracketed or announced(reply, start, end))
    if label[0] in "AI" and _WORD_GOES_ON.match(reply, end):
        return False
    return opens or _follows(_LEADS_TO_LABEL, reply, start)


def _texts(reply: str, options: Sequence[str]) -> Iterator[Chosen]:
    """Where the reply spells an option out. Of two that start together, the longer counts."""
    spans = list(_TERM.finditer(reply))
    loosely, by_first_term = _spellings(tuple(options))
    terms = [_fold(span[0], loosely) for span in spans]
    at = 0
    while at < len(terms):
        fitting = (each for each in by_first_term.get(terms[at], ()) if terms[at : at + len(each[1])] == each[1])
        index, spelling = next(fitting, (None, [""]))
        if index is not None:
            yield Chosen(index, spans[at].start(), spans[at + len(spelling) - 1].end())
        at += len(spelling)


@lru_cache(maxsize=256)
def _spellings(options: tuple[str, ...]) -> tuple[bool, dict[str, list[tuple[int, list[str]]]]]:
    """Plurals and a leading article are ignored, unless they are what tells two options apart."""
    exact = [[_fold(term, False) for term in _TERM.findall(option)] for option in options]
    bare = [terms[1:] if terms[1:] and terms[0] in ("a", "an", "the") else terms for terms in exact]
    loose = [[_fold(term, True) for term in terms] for terms in bare]
    loosely = len(set(map(tuple, loose))) == len(set(map(tuple, exact)))
    by_first_term = defaultdict(list)
    for index, terms in sorted(enumerate(loose if loosely else exact), key=lambda each: -len(each[1])):
        if terms:
            by_first_term[terms[0]].append((index, terms))
    return loosely, by_first_term


@lru_cache(maxsize=16384)
def _fold(term: str, loosely: bool) -> str:
    if not term.isalpha():
        return term.casefold().replace("−", "-").replace(",", "")
    return normalise(term).removesuffix("s" if loosely and len(term) > 3 else "")
