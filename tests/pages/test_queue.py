"""The queue in a real browser: what it shows, and that nothing is decided unseen."""

import re

from tests.support import helpdesk
from tests.support.browser import expect, fits_the_screen, is_uncovered, later, press, shows, sign_in, undone
from tests.support.chat import user
from tests.support.helpdesk import decided, status, waiting
from tests.support.reviewing import UNSURE, act, ask, claim, get, queued
from tests.support.servers import wait_until

MARKUP = "<script>alert(1)</script><img src=x onerror=alert(2)> **plain**"


def test_decisions_reach_the_application_as_they_were_typed(desk, page):
    first, second, third = waiting(desk, MARKUP, "Second?", "Third?", user=MARKUP, metadata={"ticket": MARKUP})
    for key, complaint in (("app-key", "not a reviewer's"), ("ключ", "only Latin letters")):
        sign_in(page, desk, key)
        expect(page.locator("#key-problem")).to_contain_text(complaint)
    sign_in(page, desk)
    shows(page, MARKUP)
    assert (page.locator("main img, main script").count(), fits_the_screen(page)) == (0, True)

    page.keyboard.press("Enter")
    page.keyboard.insert_text("    an <b>indented</b> answer\n")
    page.keyboard.press("Control+Enter")
    for question, key in (
        ("Second?", "Alt+Enter"),
        ("Third?", "Control+Enter"),
        ("Second?", "Control+z"),
        ("Third?", "Control+Shift+Enter"),
        ("Second?", "Control+Enter"),
    ):
        shows(page, question)
        page.keyboard.press(key)
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    later(page, 5)
    outcomes = [(item["correct"], item["answer"]) for item in (decided(desk, id_) for id_ in (first, second, third))]
    assert outcomes == [(False, "    an <b>indented</b> answer\n"), (True, "The answer is Paris."), (False, None)]
    assert decided(desk, first)["reviewer"] == "ann"


def test_no_slip_decides_an_item_unseen_or_loses_a_correction(desk, page):
    first, *others = waiting(desk, "First?", "Second?", "Third?", "Fourth?")
    sign_in(page, desk)
    shows(page, "First?")
    page.get_by_role("button", name="Wrong", exact=True).dblclick()
    page.keyboard.press("Space")
    shows(page, "Second?")
    page.keyboard.press("Space")

    later(page, 5)
    page.keyboard.type("was a swan")
    correction = page.get_by_label("The right answer")
    expect(correction).to_have_value("was a swan")
    expect(page.locator("#item .question .text")).to_have_text("Second?")
    assert decided(desk, first)["correct"] is False

    with undone(page):
        press(page, "Send")
        expect(page.locator("#item .question .text")).to_have_text("Third?")
        page.keyboard.type("Half a thought")
        assert is_uncovered(page.locator("#undo"))
    expect(correction).to_have_value("was a swan")
    assert "resolved" not in [status(desk, id_) for id_ in others]
    press(page, "Send")
    expect(correction).to_have_value("Half a thought")


def test_it_says_when_someone_else_has_decided_or_erased_what_is_on_screen(desk, page):
    first, second, third = waiting(desk, "First?", "Second?", "Third?")
    sign_in(page, desk)
    shows(page, "First?")
    page.keyboard.type("Half")
    desk.http("POST", f"/v1/reviews/{first}/resolve", "bo-key", json={"correct": True}).raise_for_status()
    later(page, 2)
    expect(page.locator(".controls")).to_contain_text("bo has decided this item meanwhile: Accepted.")
    page.keyboard.type(" a thought")
    shows(page, "First?")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_label("The right answer")).to_have_value("Half a thought")

    press(page, "Next item")
    shows(page, "Second?")
    desk.http("DELETE", f"/v1/reviews/{second}").raise_for_status()
    later(page, 2)
    expect(page.locator(".controls")).to_contain_text("This item has been erased.")
    expect(page.locator(".controls").get_by_role("button")).to_have_text([re.compile("Next item")])
    assert (status(desk, third), page.locator("#refusals").inner_text()) == ("claimed", "")


def test_an_escalation_goes_first_and_an_audit_is_blind_until_it_is_decided(start, page):
    server = start(audit_rate=1)
    ask(server, **helpdesk.GROUNDED, abstention=False)
    doubted = {"messages": user("Is there a fee?"), "draft": "No.", "metadata": {"ticket": "7"}}
    server.http("POST", "/v1/reviews", "app-key", json=doubted).raise_for_status()
    sign_in(page, server)
    expect(page.locator(".facts")).to_contain_text("Escalatedticket 7")
    page.locator("#queue").get_by_label("Kind").select_option("audit")
    shows(page, "Can I return shoes?")
    expect(page.locator(".confidence")).to_contain_text("hidden until you decide")
    assert page.locator("#item").locator(".meter, .weakest, .problem, .first").count() == 0
    press(page, "Wrong")
    later(page, 5)
    expect(page.locator("#last")).to_contain_text(re.compile(r"The model was .?\d+% confident"))


def test_twins_are_answered_together_and_for_anyone_only_if_the_reviewer_says_so(desk, page):
    support = UNSURE | {"profile": "support"}
    own, twin, stranger, another = (queued(desk, "Fee?", abstention=support, user=name) for name in "aabc")
    queued(desk, "My balance?", abstention=support)
    sign_in(page, desk)
    shows(page, "Fee?")
    expect(page.get_by_text("also answers 1 identical question")).to_be_visible()
    page.keyboard.type("No fee for you.")
    press(page, "Send")
    expect(page.locator(".chip", has_text="user")).to_have_text("user b")
    shows(page, "Fee?")
    page.get_by_label("give it to anyone").check()
    page.keyboard.type("Returns are free.")
    press(page, "Send")
    shows(page, "My balance?")
    expect(page.get_by_text("This request names no user")).to_be_visible()
    later(page, 5)
    answers = [decided(desk, id_)["answer"] for id_ in (own, twin, stranger, another)]
    assert answers == ["No fee for you."] * 2 + ["Returns are free."] * 2


def test_a_refused_decision_stays_in_view_and_signing_out_leaves_nothing(desk, page):
    (held,) = waiting(desk, "Held?")
    claim(desk)
    sign_in(page, desk)
    expect(page.get_by_text("Others hold every item")).to_be_visible()
    lost, kept = queued(desk, "Lost?"), queued(desk, **helpdesk.LONG)
    later(page, 2)
    shows(page, "Lost?")
    page.keyboard.type("My careful answer")
    page.route("**/resolve", lambda route: (act(desk, lost, "resolve", correct=True), route.continue_()))
    press(page, "Send")
    later(page, 5)
    notice = page.locator("#refusals")
    expect(notice).to_contain_text(re.compile(r"was not kept.*different decision.*Lost\?"))
    expect(page.locator("#last")).to_contain_text("was not kept")
    page.locator("#item .question").scroll_into_view_if_needed()
    assert is_uncovered(page.locator("#item .question"))
    if not notice.get_by_text("My careful answer").is_visible():
        notice.locator("summary").tap()
    expect(notice.get_by_text("My careful answer")).to_be_visible()

    press(page, "Sign out")
    expect(page.get_by_label("Reviewer key")).to_be_visible()
    assert not re.search(r"Lost\?|Background|careful", page.content())
    assert [status(desk, id_) for id_ in (held, kept)] == ["claimed", "open"]


def test_a_tab_that_closes_gives_its_items_back_and_one_that_dies_holds_them_briefly(desk, open_page):
    page = open_page()
    first, second = waiting(desk, "First?", "Second?")
    sign_in(page, desk)
    shows(page, "First?")
    item = get(desk, f"/v1/reviews/{first}")
    assert item["lease_expires"] - item["created"] < 90
    page.keyboard.press("Control+Shift+Enter")
    shows(page, "Second?")
    page.goto("about:blank")
    assert decided(desk, first)["correct"] is False
    wait_until(lambda: status(desk, second) == "open")


def test_two_reviewers_on_two_replicas_decide_no_item_twice(start, open_page, postgres):
    url = postgres.new_database()
    replicas = [start(database_url=url) for _ in range(2)]
    ids, pages, seen = waiting(replicas[0], *(f"Number {n}?" for n in range(6))), [open_page(), open_page("phone")], {}
    for page, server, name in zip(pages, replicas, ("ann", "bo"), strict=True):
        sign_in(page, server, f"{name}-key")
        expect(page.locator("#item")).to_be_visible()
    while len(seen) < len(ids):
        for page, name in zip(pages, ("ann", "bo"), strict=True):
            later(page, 2)
            for question in page.locator("#item .question .text").all_text_contents():
                assert question not in seen
                shows(page, question)
                press(page, "Accept")
                seen[question] = name
    for page in pages:
        later(page, 5)
    assert [decided(replicas[1], id_)["reviewer"] for id_ in ids] == [seen[f"Number {n}?"] for n in range(6)]
    assert set(seen.values()) == {"ann", "bo"}
