"""The history in a real browser: finding a decision, and amending it with the queue's own guards."""

import re

from tests.support.browser import expect, fits_the_screen, later, press, sign_in, undone
from tests.support.helpdesk import decided, waiting
from tests.support.reviewing import get

ARTICLE = "How do refunds work?\n" + " ".join(f"Rule {number} applies to parcels." for number in range(900))


def resolve(server, review_id, key="ann-key", action="resolve", **decision):
    server.http("POST", f"/v1/reviews/{review_id}/{action}", key, json=decision).raise_for_status()


def test_the_history_finds_a_decision_and_amends_it(desk, page):
    ids = waiting(desk, "Is the kettle blue?", "Is the lid red?", *(f"Number {n}?" for n in range(25)))
    for id_, key in zip(ids, ("ann-key", *["bo-key"] * 26), strict=True):
        resolve(desk, id_, key, correct=id_ != ids[1])
    sign_in(page, desk, path="review#history")
    rows = page.locator(".row > summary")
    expect(rows).to_have_count(25)
    press(page, "Show older")
    expect(rows).to_have_count(27)

    page.get_by_label("Decision", exact=True).select_option("false")
    expect(rows).to_have_text([re.compile(r"Marked wrongIs the lid red\?bo · .*\d{4}")])
    rows.press("Enter")
    expect(page.get_by_text("Only bo or an admin can amend this.")).to_be_visible()
    page.get_by_label("Search").fill("KETTLE")
    expect(page.get_by_text("No decision matches.")).to_be_visible()
    page.get_by_label("Decision", exact=True).select_option("")
    expect(rows).to_have_count(1)

    rows.press("Enter")
    for name in ("Amend", "Correct it"):
        press(page, name)
    page.get_by_label("The right answer").fill("It is green.")
    press(page, "Send")
    later(page, 5)
    expect(page.locator(".decisions li")).to_have_text([re.compile("Accepted.*replaced"), re.compile("It is green.$")])
    assert (decided(desk, ids[0])["answer"], fits_the_screen(page)) == ("It is green.", True)
    assert sum(not label["correct"] for label in get(desk, "/v1/labels")["data"]) == 2


def test_prompts_that_end_alike_are_titled_by_their_questions_and_found_by_any_word(desk, page):
    ending = "\n\nAnswer briefly, in the customer's language, and never promise what the articles above do not say."
    asked = ("Can a zeppelin be sent?", "Is a kettle fragile?", "my parcel is late")
    ids = waiting(desk, *(f"{ARTICLE}\n\n{question}{ending}" for question in asked))
    for review_id, key in zip(ids, ("ann-key", "bo-key", "ann-key"), strict=True):
        resolve(desk, review_id, key, correct=True)
    sign_in(page, desk, path="review#history")
    titles = page.locator(".row .asked")
    expect(titles).to_have_text([re.compile(f"^{re.escape(question)}") for question in reversed(asked)])
    for words, found in (("zeppelin", asked[0]), (ids[2], asked[2]), ("bo kettle", asked[1])):
        page.get_by_label("Search").fill(words)
        expect(titles).to_have_text([re.compile(f"^{re.escape(found)}")])


def test_no_double_click_amends_and_an_amendment_can_be_undone(desk, page):
    (review_id,) = waiting(desk, "Is the lid red?")
    resolve(desk, review_id, correct=False, answer="It is blue.")
    sign_in(page, desk, path="review#history")
    page.locator(".row > summary").press("Enter")
    accept, undo = page.get_by_role("button", name="Accept"), page.locator("#history").get_by_text("Undo")
    for opening, name in (((), "Amend"), (("Correct it",), "Cancel")):
        for each in opening:
            press(page, each)
        page.get_by_role("button", name=name).dblclick()
        # Wherever the second click landed, this is the one that must do nothing: at once, or as a slow double click's.
        accept.dispatch_event("click", {"detail": 2})
        later(page, 1)
        accept.dispatch_event("click", {"detail": 2})
        expect(accept).to_be_enabled()

    press(page, "Correct it")
    page.evaluate("""() => {
        const buttons = [...document.querySelectorAll("#history .controls button")];
        for (const name of ["Cancel", "Accept"]) buttons.find((each) => each.textContent.startsWith(name)).click();
    }""")
    expect(undo).to_be_hidden()
    with undone(page):
        press(page, "Accept")
    later(page, 10)
    expect(accept).to_be_enabled()
    assert [each["answer"] for each in get(desk, f"/v1/reviews/{review_id}")["decisions"]] == ["It is blue."]


def test_it_says_when_someone_else_amends_what_is_on_screen(desk, page):
    first, second = waiting(desk, "First?", "Second?")
    resolve(desk, first, correct=True)
    sign_in(page, desk, path="review#history")
    page.locator(".row > summary").press("Enter")
    for name in ("Amend", "Correct it"):
        press(page, name)
    page.keyboard.type("Mine")
    resolve(desk, first, "admin-key", "amend", correct=False, answer="Theirs")
    resolve(desk, second, correct=True)
    later(page, 2)
    expect(page.locator(".controls")).to_contain_text("has amended this meanwhile: Corrected.")
    expect(page.locator(".decisions li").last).to_contain_text("Theirs")
    page.keyboard.type(" too")
    expect(page.get_by_label("The right answer")).to_have_value("Mine too")
    press(page, "Show newer decisions")
    expect(page.locator(".row")).to_have_count(2)
