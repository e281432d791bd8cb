"""Typing never decides, undoes, or loses a letter."""

import random
import string

from tests.support.browser import expect, later, press, shows, sign_in
from tests.support.helpdesk import decided, status, waiting

# These begin with, or are, letters that other pages take for commands.
WORDS = ("uruguay", "canberra", "a", "u", "w", "s", "aa", "was", "Accept", "undo?", "1", "/")


def test_random_words_at_random_moments_decide_nothing_and_arrive_whole(desk, page):
    draw = random.Random(page.viewport_size["width"])
    questions = [f"Number {number}?" for number in range(7)]
    ids = waiting(desk, *questions)
    sign_in(page, desk)
    correction, meant = page.get_by_label("The right answer"), []
    focuses = (
        None,
        page.locator("#queue").get_by_label("Kind"),
        page.get_by_role("button", name="Wrong", exact=True),
        page.get_by_role("link", name="Queue"),
    )
    shows(page, questions[0])
    for at, question in enumerate(questions):
        # It starts while the last decision can still be undone, and before this item takes one.
        if focus := focuses[at % len(focuses)]:
            focus.focus()
        typed = ""
        for word in (WORDS[at], *draw.sample(WORDS, 2), "".join(draw.choices(string.ascii_letters, k=5))):
            text = word + draw.choice(["", " ", ". ", "\n"])
            page.keyboard.type(text)
            typed += text
            page.clock.fast_forward(draw.choice([0, 100, 800, 1500, 4500]))
        expect(correction).to_have_value(typed)
        shows(page, question)
        assert status(desk, ids[at]) == "claimed"

        if at % 2:
            page.keyboard.press("Control+Enter")
        else:
            page.keyboard.press("Escape")
            shows(page, question)
            page.keyboard.press("Control+Enter")
        meant.append((False, typed) if at % 2 else (True, "The answer is Paris."))
    later(page, 5)
    assert [(item["correct"], item["answer"]) for item in (decided(desk, id_) for id_ in ids)] == meant


def test_a_held_or_doubled_key_decides_one_item_and_an_unchanged_correction_none(desk, page):
    first, second = waiting(desk, "First?", "Second?")
    sign_in(page, desk)
    shows(page, "First?")
    for key in ("Control", "Enter"):
        page.keyboard.down(key)
    shows(page, "Second?")
    page.keyboard.down("Enter")
    for key in ("Enter", "Control"):
        page.keyboard.up(key)

    press(page, "Correct it")
    page.keyboard.press("Control+Enter")
    expect(page.locator(".editor .complaint")).to_contain_text("This is still the draft")
    later(page, 5)
    assert (decided(desk, first)["correct"], status(desk, second)) == (True, "claimed")
