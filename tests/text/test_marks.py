import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from knowsvc.text.marks import MarkFilter, Stated


@pytest.mark.parametrize(
    ("marked", "text", "confidence"),
    [
        ("Paris. <conf=0.9>", "Paris.", 0.9),
        ("Paris.<conf=1> It is big. <conf=0.25>\n", "Paris. It is big.\n", 0.625),
        ("if a < b use <config> or <c>. <conf=0.5>", "if a < b use <config> or <c>.", 0.5),
        ("(a <conf && b > 2), <conf_dir> <conf=0.5>", "(a <conf && b > 2), <conf_dir>", 0.5),
        ("Paris. <Conf=0.9>", "Paris.", None),
        ("Paris. <conf= 0.9", "Paris.", None),
        ("Paris.", "Paris.", None),
        ("Paris. <conf=0.9> It is big.", "Paris. It is big.", None),
        ("Paris. <conf=1.5>", "Paris.", None),
        ("Paris. <conf=very high>", "Paris.", None),
        ("Paris. <conf>0.9</conf>", "Paris.0.9", None),
        ("Paris. <conf=0.9 It is a big city on the Seine. <conf=0.9>", "Paris. It is a big city on the Seine.", None),
        ("Paris. <conf=0.9> Big. <con", "Paris. Big.", None),
    ],
)
def test_marks_are_taken_out_and_any_fault_leaves_no_confidence(marked, text, confidence):
    stated = Stated.read(marked)
    assert (stated.text, stated.confidence) == (text, confidence)


@pytest.mark.parametrize("tail", ["", " <", " <co", " <conf=0."])
def test_a_cut_off_reply_is_scored_on_the_marks_that_it_has(tail):
    stated = Stated.read(f"Paris. <conf=0.9> It is big.{tail}", cut_off=True)
    assert (stated.text, stated.confidence) == ("Paris. It is big.", 0.9)
    assert (stated.confidence_of(0, 6), stated.confidence_of(7, 17)) == (0.9, None)
    assert Stated.read(f"Paris.{tail}", cut_off=True).confidence == 0


def test_sentences_that_share_a_mark_share_its_confidence():
    stated = Stated.read("One. Two. <conf=0.3> Three. <conf=0.7>")
    assert [stated.confidence_of(*span) for span in ((0, 4), (5, 9), (10, 16))] == [0.3, 0.3, 0.7]


@settings(derandomize=True, max_examples=1000, deadline=None)
@given(
    st.lists(
        st.sampled_from([" ", "<", "<conf", "=", "0.5", ">", "ig", "Paris.", "\n", " <conf=0.2>", "/"]), max_size=12
    ),
    st.sets(st.integers(1, 60)),
    st.booleans(),
)
def test_a_stream_gives_the_same_however_it_is_cut(parts, cuts, cut_off):
    marked, bounds = "".join(parts), [0, *sorted(cuts), 1000]
    marks, passed = MarkFilter(), []
    for start, end in zip(bounds, bounds[1:], strict=False):  # noqa: RUF007
        passed += marks.feed([marked[start:end]], last=end == 1000, cut_off=cut_off)
    assert Stated("".join(passed), marks.marks, cut_off) == Stated.read(marked, cut_off=cut_off)
    assert "<conf=" not in "".join(passed)
