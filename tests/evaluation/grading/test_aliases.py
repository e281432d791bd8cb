import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from knowsvc.evaluation.grading import matches_alias, matches_exactly


@pytest.mark.parametrize(
    ("answer", "alias"),
    [
        ("The capital is PARIS.", "Paris"),
        ("It is Bogota", "Bogotá"),
        ("Beatles, of course", "The Beatles"),
        ("Lord of Rings", "The Lord of the Rings"),
        ("One apple", "an apple"),
        ("Es el río Nilo", "el Nilo"),
        ("The band is The The.", "The The"),
        ("It is vitamin A, mostly", "A"),
        ("About 1,000 metres", "1000"),
        ("1000000", "1,000,000"),
        ("It is 3.5.", "3.5"),
        ("Son 3,5 metros", "3.5"),
        ("100.0", "100"),
        ("It is −40 degrees", "-40"),
        ("1939-1945", "1945"),
        ("July 4,1776", "1776"),
        ("In the U.S.A.", "USA"),
        ("In the U.S.A.", "U.S.A"),
        ("By J. K. Rowling", "J.K. Rowling"),
        ("是C++语言", "C++"),
        ("Simon & Garfunkel", "Simon and Garfunkel"),
        ("It is written in C++.", "C++"),
        ('The sign is "%".', "%"),
        ("法国的首都是巴黎。", "巴黎"),
        ("是在1989年", "1989"),
        ("수도는 서울입니다.", "서울"),
        ("서울에서는 열렸다", "서울"),
        ("1989년에", "1989"),
        ("에이브러햄링컨이었습니다", "에이브러햄 링컨"),
    ],
)
def test_an_alias_is_found(answer, alias):
    assert matches_alias(answer, ["something else", alias])


@pytest.mark.parametrize(
    ("answer", "alias"),
    [
        ("Australia", "Au"),
        ("Russia", "US"),
        ("A comparison", "Paris"),
        ("York is not new", "New York"),
        ("Vitamin C", "Vitamin A"),
        ("It is a vitamin", "A"),
        ("The Who", "The The"),
        ("3.5", "5"),
        ("3.5", "3"),
        ("3.5", "35"),
        ("1,000", "1"),
        ("1989", "89"),
        ("It is -40", "40"),
        ("It is written in C.", "C++"),
        ("It is written in C#.", "C"),
        ("Yes!", "!"),
        ("Paris", ""),
        ("", ""),
        ("巴西和黎巴嫩", "巴黎"),
        ("금성입니다", "금"),
        ("인도네시아", "인도"),
    ],
)
def test_a_lookalike_is_not(answer, alias):
    assert not matches_alias(answer, [alias])


def test_nothing_matches_no_aliases():
    assert not matches_alias("Paris", [])
    assert not matches_exactly("", [])


def test_an_exact_match_allows_nothing_else():
    assert matches_exactly(" the Beatles. ", ["Wings", "Beatles"])
    assert matches_exactly("1,000", ["1000"])
    assert not matches_exactly("It is Paris", ["Paris"])
    assert not matches_exactly("?", ["!"])
    assert not matches_exactly("", [""])


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text(min_size=1).filter(str.strip))
def test_an_alias_matches_itself(alias):
    assert matches_exactly(alias, [alias])
    assert matches_alias(alias, [alias])


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.integers(0, 10**9), st.integers(0, 10**9))
def test_a_number_matches_only_itself(number, other):
    assert matches_alias(f"It is {number:,}.", [str(number)])
    assert matches_alias(f"It is {number:,}.", [str(other)]) == (number == other)
