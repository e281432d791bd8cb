import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from knowsvc.word_rules.text.markup import markup_spans, plain
from tests.support.growth import is_linear


@pytest.mark.parametrize(
    ("marked", "bare"),
    [
        ("It is **Oslo**.", "It is Oslo."),
        ("***Oslo***, or _Christiania_ of *old*", "Oslo, or Christiania of old"),
        ("__Oslo__ it is", "Oslo it is"),
        ("首都是**北京**。", "首都是北京。"),
        ("Run `ls *.py *.md` there.", "Run ls *.py *.md there."),
        ("```python\nx = a[1] * b * c\n```", "x = a[1] * b * c"),
        ("## Fees\n- Returns are free\n- 5 days", "Fees\nReturns are free\n5 days"),
        ("1. Boil it\n2. Serve it", "Boil it\nServe it"),
        ("It takes 30 days [1].", "It takes 30 days."),
        ("It takes 30 days.[1][2] Then ask.", "It takes 30 days. Then ask."),
        ("It is in Oslo[3], by the sea [1, 2].", "It is in Oslo, by the sea."),
        ("It is free [doc2], and quick (Source 2).", "It is free, and quick."),
        ("免费【3】。", "免费。"),
        ("It is free【4:0†faq.md】.", "It is free."),
        ("It is free [^1] [2](https://example.com/a).", "It is free."),
    ],
)
def test_marks_are_taken_out(marked, bare):
    assert plain(marked) == bare


@pytest.mark.parametrize(
    "text",
    [
        "2*3*4 is 24, as is 2 * 3 * 4, and 2**3**2 is not",
        "(a+b)*(c+d)*e",
        "Call __init__ on my_first_object with *args and **kwargs",
        "Use items[1] or grid[1][2]",
        "The answer is [2].",
        "[1, 2, 3]",
        "It returns [1, 2]",
        "x = [3]",
        "The interval [1, 5] is closed",
        "- 5",
        "3. Oktober 1990",
        "#1 in the charts, written in C#",
        "He cited it (source code aside).",
    ],
)
def test_what_means_something_stays(text):
    assert markup_spans(text) == []


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(["*", "**", "_", "`", "```", "\n", " ", "[1]", "- ", "# ", "Ab", "1. ", "."])))
def test_spans_are_ordered_and_hold_no_word(parts):
    text = "".join(parts)
    edges = [edge for span in markup_spans(text) for edge in span]
    assert edges == sorted(set(edges))
    assert "```" in text or plain(text).count("Ab") == text.count("Ab")


@pytest.mark.parametrize("piece", ["*a ", "`", "`a", "[1", "[1]", " ", "\n", "- ", "```\n", "$$", "_", "(source"])
def test_long_text_takes_linear_time(piece):
    assert is_linear(lambda size: plain(piece * (size // len(piece)) + "*"), 100_000)
