import pytest

from knowsvc.claims.languages import language_of
from knowsvc.claims.parts import split

CODE = "```python\nx = 1.5  # One. Two.\n\nprint(x)\n```"


@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        (
            "Dr. Smith paid $3.50 on Jan. 5. J. K. Rowling did not.",
            ["Dr. Smith paid $3.50 on Jan. 5.", "J. K. Rowling did not."],
        ),
        ("北京是首都。上海很大！对吗？", ["北京是首都。", "上海很大！", "对吗？"]),
        ("😀 It is here. So is 𝕏.", ["😀 It is here.", "So is 𝕏."]),
        (
            "Do this:\r\n1. Mix it. Then wait.\r\n2. Bake\r\n   - gently",
            ["Do this:", "Mix it.", "Then wait.", "Bake", "gently"],
        ),
        (f"Run it.\n{CODE}\nCall `a. B()` now. Done.", ["Run it.", CODE, "Call `a. B()` now.", "Done."]),
        ("Cut:\n```\nx = 1. Y", ["Cut:", "```\nx = 1. Y"]),
        ('{"a": "One. Two.",\n\n"b": 2}', ['{"a": "One. Two.",\n\n"b": 2}']),
        ("| a | b |\n|---|---|\n| One. Two. | 2 |", ["| a | b |", "| One. Two. | 2 |"]),
        ('Here:\n{\n "a": "One. Two",\n\n "b": 1\n}\n\nDone.', ['Here:\n{\n "a": "One. Two",\n\n "b": 1\n}', "Done."]),
        ("So:\n\n$$\nx = 1. Y\n$$\n\n- [x] Done", ["So:", "$$\nx = 1. Y\n$$", "Done"]),
        (
            "The max. load is approx. 120 kg. Max. 20 kg go on top.",
            ["The max. load is approx. 120 kg.", "Max. 20 kg go on top."],
        ),
        ("# Fees\r\n| a |\r\n|---|\r\n| 1 |\r\n\r\nDone.", ["# Fees", "| a |", "| 1 |", "Done."]),
        ("8. Anything else?", ["8. Anything else?"]),
        ("Good question!\n\n42.", ["Good question!", "42."]),
        ("| a |\r|---|\n| 1 |", ["| a |", "| 1 |"]),
        ("1969.", ["1969."]),
        ("7.", ["7."]),
        (" \n", []),
    ],
)
def test_a_reply_is_split_by_its_structure(text, sentences):
    assert [text[part.start : part.end] for part in split(text, "en")] == sentences


def test_a_language_that_writes_ordinals_with_a_stop_keeps_its_dates_whole():
    text = "Der Termin ist am 3. Oktober um neun. Bitte kommen Sie pünktlich."
    found = split(text, language_of("Wann ist der Termin?", text))
    assert [text[part.start : part.end] for part in found] == [text[:37], "Bitte kommen Sie pünktlich."]


@pytest.mark.parametrize(
    ("question", "answer", "language"),
    [
        ("Who won the 1931 Tour de France?", "Antonin Magne.", "en"),
        ("hi", "Hi! \ud83d", "en"),
        ("¿Cuánto cuesta el envío?", "El envío cuesta cuatro euros.", "es"),
        ("首都是哪里？", "北京。", "zh"),
    ],
)
def test_a_foreign_name_does_not_make_a_reply_foreign(question, answer, language):
    assert language_of(question, answer) == language
