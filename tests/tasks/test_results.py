import pytest

from knowsvc.tasks import TASKS, Layout
from knowsvc.tasks.results import chosen_option, final_number
from tests.support.growth import is_linear

COLOURS = ("red", "dark red", "blue")


@pytest.mark.parametrize(
    ("answer", "place", "named"),
    [
        ("C", 2, "C"),
        ("(b)", 1, "b"),
        ("3", 2, "3"),
        ("C. blue", 2, "C. blue"),
        ("The answer is C. Skies are like that.", 2, "C"),
        ("La respuesta es la B", 1, "B"),
        ("答案是C。", 2, "C"),
        ("It is Dark Red.", 1, "Dark Red"),
        ("A clear sky is blue.", 2, "blue"),
        ("I would say blue. Red is rare.", 2, "blue"),
        ("Between red and blue, it is **blue**.", 2, "blue"),
        ("Red is rare, and blue is not.\nAnswer: C", 2, "C"),
        ("A) red\nThe others are B and C.", 0, "A) red"),
    ],
)
def test_a_reply_chooses_by_a_label_or_by_an_options_text(answer, place, named):
    chosen = chosen_option(answer, COLOURS)
    assert (chosen.place, answer[chosen.start : chosen.end]) == (place, named)


@pytest.mark.parametrize("answer", ["Green.", "", "red or blue", "red, blue", "A. red\nC. blue", "I see 2 birds.", "D"])
def test_a_reply_that_names_several_options_or_none_chooses_none(answer):
    assert chosen_option(answer, COLOURS) is None


@pytest.mark.parametrize(
    ("answer", "result"),
    [
        ("3 * 4 = 12. So the answer is 13.", "13"),
        ("So $\\boxed{\\frac{1}{2}}$, in 2 steps.", "\\frac{1}{2}"),
        ("#### 1,250\nThat took 2 steps.", "1,250"),
        ("She has **7** left after 2 days.", "7"),
        ("**Step 2:** 9 - 14 = -5 degrees at 6.", "-5"),
        ("1. Add them.\n2. That gives 2.5%.\n3. Done.", "2.5%"),
        ("Sie verdient 84 Euro in 3 Tagen. Gern geschehen!", "84"),
        ("还剩9个。", "9"),
        ("That is undefined.", None),
    ],
)
def test_a_calculations_result_is_found(answer, result):
    span = TASKS["reasoning"].result_span(Layout("reasoning", "What does she earn in 3 days?"), answer)
    assert (span and answer[slice(*span)]) == result


@pytest.mark.parametrize("piece", ["A. red ", "1,", "**1", "\\boxed{", "#### 1", "= 1 ", " "])
def test_finding_a_result_takes_linear_time(piece):
    def find(size):
        answer = piece * (size // len(piece))
        chosen_option(answer, COLOURS)
        final_number(answer)

    assert is_linear(find, 32_000)
