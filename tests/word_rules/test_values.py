import pytest

from knowsvc.word_rules.text.values import Values

TEXT = Values(
    [
        "Ana Souza ordered three lamps (order A-0042) for $1,250.50 on March 5, 2024, at 7 pm.",
        "The rate is 5%, the budget 2 million, and it was 4 below zero. Write to ana@example.com. 北京市",
    ]
)


@pytest.mark.parametrize(
    "value",
    [
        *("Ana Souza", "ana souza", "A-0042", "0042", "ana@example.com", "北京"),
        *(3, 1250.5, "1250.50", 5, 0.05, 2_000_000, -4),
        *("2024-03-05", "5 March 2024", "March 5", "19:00"),
    ],
)
def test_a_value_is_found_however_the_text_writes_it(value):
    assert TEXT.holds(value)
    assert TEXT.share_found(value) == 1


@pytest.mark.parametrize(
    "value",
    [
        "Souza Ana",
        "Ana Silva",
        "A-0043",
        "042",
        "bob@example.com",
        1250,
        12,
        0.5,
        "2024-05-03",
        "2023-03-05",
        "19:30",
        "?",
    ],
)
def test_a_value_that_is_only_like_one_in_the_text_is_not(value):
    assert not TEXT.holds(value)


def test_a_number_of_any_size_can_be_looked_up():
    assert not any(map(TEXT.holds, (10**400, 1e308, "9" * 5000, float("inf"))))
