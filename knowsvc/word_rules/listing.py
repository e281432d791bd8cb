"""Find the options or labels that a message lists for the model to choose from."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from knowsvc.text.words import Span

_LONGEST_OPTION = 300
_LONGEST_LABEL = 60
_LETTERED = re.compile(
    r"(?:^[ \t]{0,8}(?:[-*] )?(?:Option )?\**[(\[]?(?P<first>[A-Za-z])(?:[.):\]、．）]| -(?= ))\**"
    r"|(?<=\s)(?:[(\[](?=[A-Za-z][)\]])|(?=[A-Z][.):]|[a-z]\)))(?P<inline>[A-Za-z])[.):\]](?= ))[ \t]*",
    re.MULTILINE,
)
_ITEMS = re.compile(r"(?:^[ \t]{0,8}(?:[-*•]|\(?\d{1,2}[.)]) +\S[^\n]*(?:\n|\Z))+", re.MULTILINE)
_ITEM_MARK = re.compile(r"\s*(?:[-*•]|\(?\d{1,2}[.)]) +")
_KINDS = r"(?:options?|choices?|labels?|categor(?:y|ies)|class(?:es)?|intents?|topics?|departments?|teams?|queues?)"
_CHOOSES = re.compile(
    rf"(?i)\b(?:{_KINDS}|which|choose|pick|select|classify|categori[sz]e|one of|route"
    rf"|(?:answer|reply|respond)(?: only)? with|multiple.choice"
    r"|welche\w?|wähle|cuál|elige|opciones|quel(?:le)?|choisi\w+)\b|选择|选项|哪|어느|고르|どれ"
)
_INLINE = re.compile(
    rf"(?i)(?:\bone (?:word |label |category )?(?:of|from)(?: (?:these|the following|the))?(?: \w+)?? ?(?::|(?=[\[(]))"
    rf"|\b{_KINDS}(?: (?:are|is):?| ?:| (?=[\[(]))|\b(?:choose|pick|select)(?: one)?(?: (?:from|between|among):?|:)"
    r"|(?P<needs_or>\b(?:classify|categori[sz]e|label|tag|rate|route)\b[^.:?\n]{0,80}? (?:as|into|to)(?: either)?:?"
    r"|\b(?:answer|reply|respond)(?: only)? with(?: only| either)?(?: one word)?:?"
    r"|\b(?:as|with|into|to) one of(?= (?!the))|\bwhich\b[^.:?\n]{0,80}[:?])(?! (?:exactly |only )?one (?:of|from)\b))"
    r"\s{0,3}(?P<listed>(?!\s)(?:[^.?!\n:]|\.(?=\w)){3,4000})"
)
_BRACKETED = re.compile(r"[\[({]([^\[\](){}]*)[\])}]")
_LAST_JOINT = re.compile(r",? or |, and ")
_YES_OR_NO = {"yes", "no", "true", "false"}


class Listing(NamedTuple):
    """The options, and where they stand."""

    options: tuple[str, ...]
    span: Span


def listings(text: str) -> Iterator[Listing]:
    """Lettered options are a choice by themselves. Any other list is one only where the text asks to choose."""
    yield from filter(None, [_lettered(text)])
    if _CHOOSES.search(text):
        yield from _items(text)
        yield from _inline(text)


def _lettered(text: str) -> Listing | None:
    """The last run of marks that counts from A."""
    runs: list[list[re.Match[str]]] = []
    for mark in _LETTERED.finditer(text):
        place = ord((mark["first"] or mark["inline"]).lower()) - ord("a")
        if place == 0:
            runs.append([mark])
        elif runs and place == len(runs[-1]) and mark.start() - runs[-1][-1].end() <= _LONGEST_OPTION:
            runs[-1].append(mark)
    marks = next((run for run in reversed(runs) if len(run) >= (2 if run[0]["first"] else 3)), None)
    if not marks:
        return None
    end = marks[-1].end() + len(text[marks[-1].end() :].partition("\n")[0])
    ends = [*(mark.start() for mark in marks[1:]), end]
    options = tuple(text[mark.end() : stop].strip().rstrip(",;") for mark, stop in zip(marks, ends, strict=True))
    are_questions = all(each.endswith("?") for each in options) and not _CHOOSES.search(text, 0, marks[0].start())
    is_valid = all(options) and len(options[-1]) <= _LONGEST_OPTION and not are_questions
    return Listing(options, (marks[0].start(), end)) if is_valid else None


def _items(text: str) -> Iterator[Listing]:
    """Lists with a line to each option, right after the words that ask to choose or right before them."""
    for found in reversed(list(_ITEMS.finditer(text))):
        before = text[max(0, found.start() - 500) : found.start()].rstrip().rpartition("\n")[2]
        after = text[found.end() : found.end() + 200].lstrip().partition("\n")[0]
        options = tuple(_label(_ITEM_MARK.sub("", line, count=1)) for line in found[0].strip().split("\n"))
        is_asked = _CHOOSES.search(before) or (before.endswith("?") and _CHOOSES.search(after))
        if is_asked and len(options) > 1 and max(map(len, options)) <= _LONGEST_OPTION:
            yield Listing(options, found.span())


def _inline(text: str) -> Iterator[Listing]:
    for found in _INLINE.finditer(text):
        inside = _BRACKETED.match(found["listed"])
        listed = inside[1] if inside else found["listed"]
        if found["needs_or"] and not inside and " or " not in listed and listed.count(",") < 2:
            continue
        options = tuple(filter(None, map(_label, re.split(r"[,|/;]", _LAST_JOINT.sub(",", listed)))))
        are_labels = all(len(option) <= _LONGEST_LABEL and option.count(" ") < 6 for option in options)
        if len(options) > 1 and are_labels and not {option.lower() for option in options} <= _YES_OR_NO:
            yield Listing(options, found.span("listed"))


def _label(item: str) -> str:
    """An option without its quotation marks, and without the description that may follow a label."""
    name, _, description = item.partition(": ")
    return (name if description and name.count(" ") < 3 else item).strip(" \r\t\"'`*“”")
