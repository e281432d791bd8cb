"""What is left of an answer once some of its claims are cut. A part that has the word "bad" fails."""

import random

import pytest
from markdown_it import MarkdownIt

from knowsvc.claims.parts import split
from knowsvc.core.cutting import Cut, items_of
from knowsvc.protocol import Sentence

MARKDOWN = MarkdownIt("commonmark").enable("table")
HEADER = "| Plan | Fee |\n|---|---|\n"


def cut(answer, omission="[…]"):
    parts, result = split(answer, "en"), Cut(omission, 0.5)
    texts = [answer[part.start : part.end] for part in parts]
    sentences = [
        Sentence(text=text, start=part.start, end=part.end, confidence=float("bad" not in text))
        for part, text in zip(parts, texts, strict=True)
    ]
    for item in items_of(answer, parts):
        result.take(answer, item, sentences[item.parts])
    result.finish(answer[result.end :])
    return result


@pytest.mark.parametrize(
    ("answer", "left", "removed"),
    [
        ("It is fine. It is bad. So bad. It is good.", "It is fine. […] It is good.", 2),
        ("It is fine. It is bad.\n\nSo bad. It is good. Too bad.", "It is fine. […]\n\nIt is good. […]", 3),
        ("- One\n- Two bad\n- Three bad\n- Four", "- One\n- […]\n- Four", 2),
        ("1. One.\n2. Two is fine. It is bad.\n3. Three.", "1. One.\n2. […]\n3. Three.", 2),
        ("- One\n- Two bad\n  - Inner\n- Three", "- One\n- […]\n- Three", 2),
        ("- One\n  - Inner bad\n  - Other\n- Two", "- One\n  - […]\n  - Other\n- Two", 1),
        ("It is fine. It is bad.\n1. So bad\n2. Two", "It is fine. […]\n\n2. Two", 2),
        ("- One\n- Two bad\n\nSo bad. It is good.", "- One\n- […]\n\nIt is good.", 2),
        (f"{HEADER}| A | bad |\n| B | 4 |", f"{HEADER}| […] |\n| B | 4 |", 1),
        ("It is fine.\n\n| Plan | bad |\n|---|---|\n| A | 4 |\n\nIt is good.", "It is fine.\n\n[…]\n\nIt is good.", 2),
        ("Run this.\n```sh\nls\n\nbad. Worse.\n```\nIt is good.", "Run this.\n\n[…]\n\nIt is good.", 1),
        ("- One\n## A bad title\nIt is good.", "- One\n\n[…]\n\nIt is good.", 1),
        ("> It is fine.\n>\n> It is bad.\n>\n> It is good.", "> It is fine.\n>\n> […]\n>\n> It is good.", 1),
        ("It is fine. **It is bold. It is bad**. It is good.", "It is fine. […] It is good.", 2),
        ("It is fine. See [the bad fees. And more](http://localhost). It is good.", "It is fine. […] It is good.", 1),
        ("It is 2 * 3 in a_b. It is bad. It is good.", "It is 2 * 3 in a_b. […] It is good.", 1),
        ("巴黎是首都。它是bad的。人口很多。", "巴黎是首都。[…]人口很多。", 1),
    ],
)
def test_it_cuts_whole_items_and_leaves_one_omission_for_each_run(answer, left, removed):
    result = cut(answer)
    assert (result.text, result.removed, result.stands) == (left, removed, True)


@pytest.mark.parametrize(
    ("answer", "left"),
    [
        ("It is fine. It is bad. It is good.", "It is fine. It is good."),
        ("It is fine.\n\nIt is bad. It is good.", "It is fine.\n\nIt is good."),
        ("- One\n- Two bad\n- Three", "- One\n- Three"),
        (f"{HEADER}| A | bad |\n| B | 4 |", f"{HEADER}| B | 4 |"),
    ],
)
def test_an_empty_omission_leaves_no_trace(answer, left):
    assert cut(answer, "").text == left


def an_answer(draw):
    words = iter(range(10_000))

    def word():
        return f"{draw.choice(['Good', 'Good', 'Sobad'])}{next(words)}x"

    def sentences():
        forms = ["{} is so.", "**{} is so.**", "*{} is so. {} too.*", "`{}` is so!"]
        return " ".join(draw.choice(forms).format(word(), word()) for _ in range(draw.randint(1, 3)))

    blocks = [
        sentences,
        lambda: f"## {word()}",
        lambda: f"```\n{word()}\n\n{word()}\n```",
        lambda: f"> {sentences()}",
        lambda: "\n".join(f"{number}. {sentences()}" for number in (1, 2, 3)),
        lambda: f"- {sentences()}\n  - {word()}\n  - {word()}\n- {word()}",
        lambda: f"| {word()} | b |\n|---|---|\n| {word()} | 1 |\n| {word()} | 2 |",
    ]
    return "\n\n".join(["It is fine.", *(draw.choice(blocks)() for _ in range(draw.randint(1, 5)))])


def settings_of(text):
    """Each word, with the blocks and the emphasis that it stands in."""
    found, around = {}, []
    for token in (each for block in MARKDOWN.parse(text) for each in block.children or [block]):
        if token.nesting > 0:
            around.append(token.tag)
        elif token.nesting < 0:
            around.pop()
        found |= {word: (*around, token.type) for word in token.content.split() if word.endswith("x")}
    return found


def test_whatever_is_cut_each_word_that_is_left_stands_where_it_stood():
    draw = random.Random(0)
    for _ in range(300):
        answer = an_answer(draw)
        result = cut(answer, draw.choice(["[…]", ""]))
        assert "bad" not in result.text
        assert settings_of(result.text).items() <= settings_of(answer).items(), (answer, result.text)
        assert all(result.text[each.start : each.end] == each.text for each in result.sentences)
        assert cut(flawless := answer.replace("bad", "ok")).text == flawless
