"""Compose labelled prompts from the files in `rows/`, which are model-written and model-labelled.

Each line of a file is one text, in which `¶` is a line break. `{name}` draws a line of `name.txt`, and `{name?}` does
so half of the time. `~s` and the other `MARKS` give the purpose of what follows, and a file's first line is the mark
that its texts start with. In `layouts.txt`, `@system`, `@user` and `@assistant` start a message.

A prompt draws all of its lines from one fold, so that a fit can be tried on layouts and texts that it never saw.
"""

import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from random import Random
from string import ascii_lowercase, ascii_uppercase
from typing import NamedTuple

from knowsvc.protocol import TaskName
from knowsvc.tasks import Prompt
from knowsvc.tasks.purposes import Purpose

ROWS = Path(__file__).with_name("rows")
REPLIES = Path(__file__).parents[1] / "kinds" / "replies.jsonl"
FOLDS = 4
MARKS = {
    "s": Purpose.SOURCE,
    "h": Purpose.HEADING,
    "g": Purpose.FROM_SOURCES,
    "r": Purpose.RULE,
    "x": Purpose.EXAMPLE,
    "q": Purpose.QUESTION,
    "m": Purpose.SUM,
    "c": Purpose.CHOOSE,
    "o": Purpose.OPTIONS,
}
_TOKEN = re.compile(r"(~[a-z]|\{[a-z_]+\??\})")
_MESSAGE = re.compile(r" ?@(system|user|assistant) ")
_BORROWED = 1600
_NOT_BORROWED = ("small model", "rewrites", "asides", "hard", "working")


class Stretch(NamedTuple):
    purpose: Purpose
    text: str


class Labelled(NamedTuple):
    prompt: Prompt
    # For each message, the purpose of each character.
    purposes: list[list[Purpose]]
    layout: str
    fold: int

    @property
    def task(self) -> TaskName:
        found = {purpose for message in self.purposes for purpose in message}
        if Purpose.OPTIONS in found:
            return "choice"
        if found & {Purpose.SOURCE, Purpose.HEADING, Purpose.FROM_SOURCES}:
            return "grounded"
        return "reasoning" if Purpose.SUM in self.purposes[-1] else "recall"


def compose(each: int) -> list[Labelled]:
    """So many prompts of each layout."""
    pools, draw = _pools(), Random(0)
    made = []
    for number, layout in enumerate(pools["layouts"]):
        composer = _Composer(pools, number % FOLDS, draw)
        made += [composer.prompt(layout) for _ in range(each)]
    return made


def _pools() -> dict[str, list[str]]:
    pools = {}
    for path in sorted(ROWS.glob("*.txt")):
        mark, *lines = path.read_text(encoding="utf-8").splitlines()
        pools[path.stem] = [mark + line for line in lines]
    return pools | _borrowed()


def _borrowed() -> dict[str, list[str]]:
    """Turns and statements from the other model's rows. A turn with a digit or a colon may hold a sum or a text."""
    rows = [json.loads(line) for line in REPLIES.read_text(encoding="utf-8").splitlines()]
    rows = [row for row in rows if row["set"] not in _NOT_BORROWED]
    turns = {row["question"] for row in rows if not re.search(r"[\d\n:：\"]|[Aa][.)] ", row["question"])}
    claims = {text for row in rows for kind, text in row["parts"] if kind == "claim"}
    facts = {text for text in claims if len(text.encode()) > 55 and text[0].isalpha() and text[-1] in ".。"}
    draw = Random(0)
    return {
        "turn": [f"~q{text}" for text in draw.sample(sorted(turns), _BORROWED)],
        "fact": [f"~s{text}" for text in draw.sample(sorted(facts), _BORROWED // 2)],
    }


class _Composer:
    def __init__(self, pools: dict[str, list[str]], fold: int, draw: Random) -> None:
        self._pools = {name: lines[fold::FOLDS] for name, lines in pools.items()}
        self._fold, self._draw = fold, draw
        self._stem, self._items = "", list[str]()

    def prompt(self, layout: str) -> Labelled:
        _, *pieces = _MESSAGE.split(layout)
        # A quiz is a question and its options, with a bar before each option.
        self._stem, *self._items = self._draw.choice(self._pools["quiz"]).split("|")
        if "{stem}" not in layout:
            self._items = self._draw.choice(self._pools["labels"])[2:].split("|")
        self._draw.shuffle(self._items)
        messages, purposes = [], []
        for role, template in zip(pieces[::2], pieces[1::2], strict=True):
            stretches = list(self._expand(template, Purpose.RULE))
            messages.append({"role": role, "content": "".join(each.text for each in stretches)})
            purposes.append([each.purpose for each in stretches for _ in each.text])
        return Labelled(Prompt(messages), purposes, layout, self._fold)

    def _expand(self, template: str, purpose: Purpose) -> Iterator[Stretch]:
        for token in _TOKEN.split(template):
            name = token.strip("{?}")
            if not _TOKEN.fullmatch(token):
                yield Stretch(purpose, token.replace("¶", "\n"))
            elif token[0] == "~":
                purpose = MARKS[token[1]]
            elif name in _LISTS:
                yield Stretch(Purpose.OPTIONS, _LISTS[name](self._items, self._draw))
            elif name == "stem":
                yield from self._expand(self._stem, purpose)
            elif "?" not in token or self._draw.random() < 0.5:
                line = self._draw.choice(self._pools[name])
                yield from self._expand(line, purpose)
                # Nothing runs on from the end of a list, a table or a fence.
                if "¶" in line and "{" not in line and f"{token} " in template:
                    yield Stretch(purpose, "\n")


def _lines(items: list[str], draw: Random) -> str:
    style = draw.choice(["{A}. ", "{A}. ", "{A}) ", "({a}) ", "{a}) ", "{A}: ", "{n}. ", "{n}) ", "- ", "- ", "* "])
    marks = (style.format(A=ascii_uppercase[at], a=ascii_lowercase[at], n=at + 1) for at in range(len(items)))
    return "\n".join(mark + item for mark, item in zip(marks, items, strict=True))


def _inline(items: list[str], draw: Random) -> str:
    style = draw.choice(["({a}) ", "({A}) ", "{A}) ", "{A}. "])
    marks = (style.format(A=ascii_uppercase[at], a=ascii_lowercase[at]) for at in range(len(items)))
    return " ".join(mark + item for mark, item in zip(marks, items, strict=True))


def _row(items: list[str], draw: Random) -> str:
    style = draw.choice(["{}", "{}", "{}", '"{}"', "'{}'"])
    *others, last = (style.format(item) for item in items)
    separator, joint = draw.choice([(", ", ", ")] * 3 + [(", ", " or "), (", ", ", or "), (" | ", " | "), ("/", "/")])
    return separator.join(others) + joint + last


_LISTS: dict[str, Callable[[list[str], Random], str]] = {
    "lines": _lines,
    "inline": _inline,
    "row": _row,
    "array": lambda items, _: json.dumps(items, ensure_ascii=False),
}
