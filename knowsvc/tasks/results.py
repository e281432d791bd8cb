"""Where a reply gives its result, by its structure alone: the option that it chooses, or a calculation's number."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from knowsvc.text.words import HAN, HANGUL, Span

_BOX = re.compile(r"\\(?:boxed|fbox) ?\{")
_BRACE = re.compile(r"[{}]")
_BOLD = re.compile(r"\*\*(?=\S)([^*\n]{1,300})\*\*")

_NUMBER = re.compile(
    r"(?:(?<![\w)%-])[-−](?:\\?[$€£¥])?)?(?<![\dA-Za-z_^])(?<!\^\{)"
    r"(?:\\[dt]?frac\{-?[\d.]+\}\{[\d.]+\}|\d+(?:(?:[.,/:'’\u00a0\u202f]|\{,\})\d+)*|\.\d+)(?: ?\\?%)?"
)
# A list's marker, or a step's: a word and a number before a colon, at the start of a line.
_MARKER = re.compile(r"^[ \t*#]{0,8}(?:\d{1,2}[.)](?=\**[ \t]+\S)|[^\W\d]{1,12} \d{1,2}\**:)", re.MULTILINE)
_HASHES = re.compile(r"(?<!#)####[ \t]*[$€£\\]*(?=[-−]?\.?\d\S*(?: \w+)?[ \t.]*$)", re.MULTILINE)
_EQUALS = re.compile(r"=|≈|\\approx")
_PART_END = re.compile(r"[.!?][*\"]{0,2}\s|[\n。！？]")

_WORD = re.compile(rf"(?:(?<!\w)[-−])?\d+(?:[.,/]\d+)*|[{HAN}]|[{HANGUL}]+|[^\W_\d{HAN}{HANGUL}]+(?:\+\+|#)?|[<>≤≥+×÷]")
_LABEL = re.compile(r"(?<![\dA-Za-zÀ-ɏ°'’-])(?<!\d[.,])(?:[A-Za-z]|[1-9]\d?)(?![\dA-Za-zÀ-ɏ°%-]|['’.,]\w)")
_SET_OFF = re.compile(r"[*_`\"'$]{0,3}(?:[.:)\]},。、）]| [-–—] |[ \t]{0,8}(?:\n|\Z))")
_OPENS = re.compile(r"(?:\A|\n)[ \t*_`\"'(\[#>$-]*\Z")
_AFTER_A_COLON = re.compile(r"[:：][\s*_`\"'(\[$]*\Z")
_BEFORE_ITS_TEXT = re.compile(r"[ *_`\"'.:,()\[\]$–—-]{0,8}")
_REACH = 12


class Chosen(NamedTuple):
    """An option's place in its list, from 0, and the span of the reply that names it."""

    place: int
    start: int
    end: int


def final_number(answer: str, question: str = "") -> Span | None:
    """What is boxed, follows `####` or is in bold, or else the last number of the last part that has one."""
    if boxed := _boxed(answer):
        return boxed
    markers = {at for marker in _MARKER.finditer(answer) for at in range(*marker.span())}
    numbers = [number for number in _NUMBER.finditer(answer) if number.start() not in markers]
    if not numbers:
        return None
    after_hashes = {mark.end() for mark in _HASHES.finditer(answer)}
    marked = [number for number in numbers if number.start() in after_hashes] or _in_bold(answer, numbers)
    return _result(answer, marked or _in_last_part(answer, numbers), question)


def marked_result(answer: str) -> Span | None:
    """What is boxed, or the rest of the line after `####`. It need not be a number."""
    if boxed := _boxed(answer):
        return boxed
    marks = list(_HASHES.finditer(answer))
    if not marks:
        return None
    start = marks[-1].end()
    return start, start + len(answer[start:].partition("\n")[0])


def _boxed(answer: str) -> Span | None:
    boxes = list(_BOX.finditer(answer))
    if not boxes:
        return None
    depth, start = 1, boxes[-1].end()
    for brace in _BRACE.finditer(answer, start):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return (start, brace.start()) if brace.start() > start else None
    return None


def _in_bold(answer: str, numbers: Sequence[re.Match[str]]) -> list[re.Match[str]]:
    """Those of the last stretch in bold, unless that is a heading or the working goes on after it."""
    bold = [each for each in _BOLD.finditer(answer) if not each[1].endswith(":")]
    if not bold or _EQUALS.search(answer, bold[-1].end()):
        return []
    return [number for number in numbers if bold[-1].start() < number.start() < bold[-1].end()]


def _in_last_part(answer: str, numbers: Sequence[re.Match[str]]) -> list[re.Match[str]]:
    start = max((stop.end() for stop in _PART_END.finditer(answer, 0, numbers[-1].start())), default=0)
    return [number for number in numbers if number.start() >= start]


def _result(answer: str, numbers: Sequence[re.Match[str]], question: str) -> Span:
    """The number after the last equals sign, or else the last one that is not just repeated from the question."""
    signs = list(_EQUALS.finditer(answer, max(0, numbers[0].start() - 3), numbers[-1].start()))
    if signs:
        return next(number for number in numbers if number.start() >= signs[-1].end()).span()
    given = set(_NUMBER.findall(question))
    new = [number for number in numbers if number[0] not in given]
    return (new or numbers)[-1].span()


def chosen_option(answer: str, options: Sequence[str]) -> Chosen | None:
    """The option that the reply names by its letter, its number from 1, or its text.

    Of several, the one counts that alone is boxed, opens a line, is in bold, follows a colon, or is in the first part.
    """
    mentions = option_mentions(answer, options)
    if not mentions:
        return None
    box = _boxed(answer) or (0, 0)
    bold = {at for each in _BOLD.finditer(answer) for at in range(*each.span())}
    first_stop = _PART_END.search(answer, mentions[0].end)
    first_end = first_stop.start() if first_stop else len(answer)
    heads = [each for each in mentions if _heads_a_line(answer, each)]
    candidates = (
        mentions,
        [each for each in mentions if box[0] <= each.start < box[1]],
        [] if heads and _starts_a_row(answer, heads[0], mentions) else heads,
        [each for each in mentions if each.start in bold],
        [each for each in mentions if _stands_after_a_colon(answer, each)],
        [] if heads else [each for each in mentions if each.start <= first_end],
    )
    return next((some[0] for some in candidates if len({each.place for each in some}) == 1), None)


def _follows(pattern: re.Pattern[str], answer: str, start: int) -> bool:
    return pattern.search(answer, max(0, start - _REACH), start) is not None


def _heads_a_line(answer: str, mention: Chosen) -> bool:
    """Whether it opens a line, and punctuation sets it or its label off from what follows."""
    is_set_off = _SET_OFF.match(answer, mention.end) or _SET_OFF.match(answer, mention.start + 1)
    return bool(is_set_off) and _follows(_OPENS, answer, mention.start)


def _starts_a_row(answer: str, head: Chosen, mentions: Sequence[Chosen]) -> bool:
    """Whether another option comes straight after it, as in "red, green, blue"."""
    after = next((each for each in mentions if each.start >= head.end), head)
    return after.place != head.place and answer[head.end : after.start].strip() == ","


def _stands_after_a_colon(answer: str, mention: Chosen) -> bool:
    ends_there = _SET_OFF.match(answer, mention.end) and answer[mention.end : mention.end + 1] != ","
    return bool(ends_there) and _follows(_AFTER_A_COLON, answer, mention.start)


def option_mentions(answer: str, options: Sequence[str]) -> list[Chosen]:
    """In order. A label and its option's text after it are one mention."""
    texts = {each.start: each for each in _spelled_out(answer, options)}
    inside = {at for each in texts.values() for at in range(each.start, each.end)}
    found = []
    for label in _LABEL.finditer(answer):
        place = int(label[0]) - 1 if label[0].isdigit() else ord(label[0].upper()) - ord("A")
        if place >= len(options):
            continue
        gap = next(_BEFORE_ITS_TEXT.finditer(answer, label.end()))
        text = texts.get(gap.end())
        is_marked = gap[0].strip() not in ("", ",")
        if text and is_marked and (text.place == place or _heads_a_line(answer, Chosen(place, *label.span()))):
            del texts[text.start]
            texts.pop(label.start(), None)
            found.append(Chosen(place, label.start(), text.end))
        elif label.start() not in inside and _is_label(answer, label):
            found.append(Chosen(place, *label.span()))
    return sorted([*found, *texts.values()], key=lambda each: each.start)


def _is_label(answer: str, label: re.Match[str]) -> bool:
    """A lone letter can be a word, and a number a count. A capital within a sentence is neither, but for the ninth."""
    start, end = label.span()
    is_set_off = _SET_OFF.match(answer, end) is not None
    opens = _follows(_OPENS, answer, start)
    if label[0].isupper():
        starts_a_sentence = opens or answer[max(0, start - 2) : start] in (". ", "! ", "? ", ": ")
        return is_set_off or not (label[0] == "I" or (label[0] == "A" and starts_a_sentence))
    is_enclosed = answer[start - 1 : start] in ("(", "[", "{", "*")
    return is_set_off and (opens or is_enclosed or _follows(_AFTER_A_COLON, answer, start))


def _spelled_out(answer: str, options: Sequence[str]) -> Iterator[Chosen]:
    """Where the reply has an option's words. Of two that start together, the longer counts."""
    by_first_word: dict[str, list[tuple[int, list[str]]]] = {}
    spellings = [[word.casefold() for word in _WORD.findall(option)] for option in options]
    for place, spelling in sorted(enumerate(spellings), key=lambda each: -len(each[1])):
        if spelling:
            by_first_word.setdefault(spelling[0], []).append((place, spelling))
    spans = list(_WORD.finditer(answer))
    words = [span[0].casefold() for span in spans]
    at = 0
    while at < len(words):
        length = 1
        for place, spelling in by_first_word.get(words[at], ()):
            if words[at : at + len(spelling)] == spelling:
                length = len(spelling)
                yield Chosen(place, spans[at].start(), spans[at + length - 1].end())
                break
        at += length
