"""Where a message's lists are, and what their items are. Whether they are options is for a model to say."""

import re
from collections.abc import Iterator
from statistics import mean
from typing import NamedTuple

_LONGEST_ITEM = 300
_LONGEST_LINE = 4000
_MOST_WORDS_IN_A_NAME = 4
# The word that joins the last two of a row is at most this long, in the languages that set spaces around it.
_LONGEST_JOINT = 4
_LETTER = re.compile(
    r"(?:^[ \t]{0,8}(?:[-*] )?(?:\w{3,9} (?=[A-Z][.):]))?\*{0,2}[(\[]?"
    r"(?P<first>[A-Za-z])(?:[.):\]、．）]| -(?= ))\*{0,2}"
    r"|(?<=[\s？：。])(?:[(\[](?=[A-Za-z][)\]])|(?=[A-Z][.):]|[a-z]\)))(?P<inline>[A-Za-z])[.):\]](?= ))[ \t]*",
    re.MULTILINE,
)
_MARKER = r"[ \t]{0,8}(?:[-*•]|\(?\d{1,3}[.)]) +"
_ITEMS = re.compile(rf"(?:^{_MARKER}\S[^\n]{{0,{_LONGEST_ITEM}}}(?:\n|\Z)){{2,}}", re.MULTILINE)
_ITEM = re.compile(rf"^{_MARKER}(.*)", re.MULTILINE)
_DESCRIPTION = re.compile(r": |：| [-–—=] ")
_QUOTED = re.compile(r"""(?<!\w)["'`“„«「]([^"'`“”„«»「」\n]{1,60})["'`”“»」](?!\w)""")
_BRACKETED = re.compile(r"[\[({]([^\[\](){}]*[,|/][^\[\](){}]*)[\])}]")
_SEPARATOR = re.compile(r"[,|/;、，،]")
_AROUND = " \r\t\"'`*“”"
_STOPS = " .?!:。？！："


class Listing(NamedTuple):
    start: int
    end: int
    items: tuple[str, ...]
    is_lettered: bool = False

    @property
    def is_of_sentences(self) -> bool:
        return not self.is_lettered and mean(len(item.split()) for item in self.items) > _MOST_WORDS_IN_A_NAME


def find(text: str, start: int, end: int) -> Iterator[Listing]:
    """The runs of letters from A, and the Markdown lists, in order."""
    for lettered in _lettered(text, start, end):
        yield from _markdown(text, start, lettered.start)
        yield lettered
        start = lettered.end
    yield from _markdown(text, start, end)


def in_a_row(sentence: str) -> tuple[str, ...]:
    """The names that one sentence lists: in quotes, in brackets, or between commas."""
    sentence = sentence[:_LONGEST_LINE]
    quoted = _QUOTED.findall(sentence)
    if len(quoted) > 1:
        return tuple(quoted)
    bracketed = _BRACKETED.search(sentence)
    row = bracketed[1] if bracketed else sentence.rstrip(_STOPS)
    names = [words for each in _SEPARATOR.split(row) if (words := each.split())]
    if not names:
        return ()
    # The sentence's own words run into the first name, and the joining word into the last. The others show the width.
    width = max((len(words) for words in names[1:-1]), default=1)
    names[-1:] = _without_joint(names[-1], width, is_alone=len(names) == 1)
    if len(names[0]) > width + 1:
        names[0] = names[0][-width:]
    if len(names) == 1 or max(map(len, names)) > _MOST_WORDS_IN_A_NAME:
        return ()
    return tuple(" ".join(words).strip(_AROUND) for words in names)


def _without_joint(words: list[str], width: int, *, is_alone: bool) -> list[list[str]]:
    """The last name of a row, or its last two: "or c" and "b or c" are longer than a name, by a short word."""
    if len(words) <= width:
        return [words]
    joints = [at for at, word in enumerate(words[:-1]) if len(word) <= _LONGEST_JOINT and word.islower()]
    if is_alone:
        joints = [at for at in joints if at == len(words) - 2]
    if not joints:
        return [words]
    joint = min(joints, key=lambda at: len(words[at]))
    return [side for side in (words[:joint], words[joint + 1 :]) if side]


def _lettered(text: str, start: int, end: int) -> Iterator[Listing]:
    runs: list[list[re.Match[str]]] = []
    for mark in _LETTER.finditer(text, start, end):
        place = ord((mark["first"] or mark["inline"]).lower()) - ord("a")
        if place == 0:
            runs.append([mark])
        elif runs and place == len(runs[-1]) and mark.start() - runs[-1][-1].end() <= _LONGEST_ITEM:
            runs[-1].append(mark)
    for marks in runs:
        last = marks[-1].end()
        rest_of_line = text[last : min(end, last + _LONGEST_ITEM + 1)].partition("\n")[0]
        if len(marks) < 2 or marks[0].start() < start or len(rest_of_line) > _LONGEST_ITEM:
            continue
        ends = [*(mark.start() for mark in marks[1:]), last + len(rest_of_line)]
        items = tuple(text[mark.end() : stop].strip().rstrip(",;") for mark, stop in zip(marks, ends, strict=True))
        if all(items):
            start = ends[-1]
            yield Listing(marks[0].start(), start, items, is_lettered=True)


def _markdown(text: str, start: int, end: int) -> Iterator[Listing]:
    for found in _ITEMS.finditer(text, start, end):
        items = tuple(map(_name, _ITEM.findall(found[0])))
        yield Listing(found.start(), found.start() + len(found[0].rstrip()), items)


def _name(item: str) -> str:
    """An item without its quotation marks, and without the description that may follow a name."""
    name = _DESCRIPTION.split(item, maxsplit=1)[0]
    is_name = len(name.split()) < _MOST_WORDS_IN_A_NAME and not any(map(str.isdigit, name))
    return (name if is_name else item).strip(_AROUND)
