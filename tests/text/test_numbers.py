from decimal import Decimal

import pytest

from knowsvc.text.numbers import days_in, numbers_in, with_digits
from tests.support.growth import is_linear


@pytest.mark.parametrize(
    ("text", "values"),
    [
        *((text, ["1249.5"]) for text in ("1,249.50", "1.249,50", "1 249,50", "1'249.50", "1\u202f249,5", "1249.5")),
        ("1,249", ["1249", "1.249"]),
        ("1.234.567", ["1234567"]),
        ("12,34,567", ["1234567"]),
        ("0.125", ["0.125"]),
        ("٣٠", ["30"]),
    ],
)
def test_a_number_has_each_value_that_a_language_may_mean_by_it(text, values):
    (number,) = numbers_in(text)
    assert number.values == set(map(Decimal, values))


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("It is -5 °C", [(True, "°")]),
        ("a refund of −€20", [(True, "€")]),
        ("3-5 days", [(False, ""), (False, "days")]),
        ("a 30-day trial", [(False, "day")]),
        ("5mg or 15%", [(False, "mg"), (False, "%")]),
    ],
)
def test_a_number_has_its_sign_and_its_unit(text, found):
    assert [(number.is_negative, number.unit) for number in numbers_in(text)] == found


def test_number_words_are_read_where_the_language_is_known():
    assert with_digits("It takes twenty-four days", "en") == "It takes 24 days"
    assert with_digits("Es dauert dreißig Tage", "de") == "Es dauert 30 Tage"
    assert with_digits("三十天", "zh") == "三十天"


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("2024-03-05", "en"),
        ("March 5, 2024", "en"),
        ("the 5th of Mar.", "en"),
        ("05.03.2024", "en"),
        ("am 5. März", "de"),
        ("5 de marzo", "es"),
        ("05/03/24", "fr"),
        ("2024年3月5日", "zh"),
        ("3월 5일", "ko"),
    ],
)
def test_a_day_is_read_however_a_language_writes_it(text, language):
    days = {day for day, _ in days_in(text, language)}
    assert (3, 5) in days and (5, 3) not in days


def test_only_english_may_put_the_months_number_first():
    assert {day for day, _ in days_in("03/05/2024", "en")} == {(3, 5), (5, 3)}


@pytest.mark.parametrize("piece", ["1", "1,", "1 ", "1.1", "-", "1-", "May 1 ", "$"])
def test_long_text_takes_linear_time(piece):
    assert is_linear(lambda size: [*numbers_in(piece * size), *days_in(piece * size, "en")], 4000)
