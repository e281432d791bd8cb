"""The queue in a real browser: what it shows, and that nothing is decided unseen."""

import json
import re

from tests.support import helpdesk
from tests.support.browser import expect, fits_the_screen, later, press, shows, sign_in
from tests.support.chat import user
from tests.support.helpdesk import decided, status, waiting
from tests.support.reviewing import UNSURE, act, ask, claim, get, queued
from tests.support.servers import wait_until

MARKUP = "<script>alert(1)</script><img src=x onerror=alert(2)> **plain**"


def test_decisions_reach_the_application_as_they_were_typed(start, page):
    server = start()
    first, second, third = waiting(server, MARKUP, "Second?", "Third?", user=MARKUP, metadata={"ticket": MARKUP})
    for key, complaint in (("app-key", "not a reviewer's"), ("ключ", "only Latin letters")):
        sign_in(page, server, key)
        expect(page.locator("#key-problem")).to_contain_text(complaint)
    sign_in(page, server)
    shows(page, MARKUP)
    assert (page.locator("main img, main script").count(), fits_the_screen(page)) == (0, True)

    page.keyboard.press("c")
    page.keyboard.insert_text("    an <b>indented</b> answer\n")
    page.keyboard.press("Control+Enter")
    for question, key in (("Second?", "s"), ("Third?", "a"), ("Second?", "u"), ("Third?", "w"), ("Second?", "a")):
        shows(page, question)
        page.keyboard.press(key)
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    later(page, 5)
    outcomes = [(item["correct"], item["answer"]) for item in (decided(server, id_) for id_ in (first, second, third))]
    assert outcomes == [(False, "    an <b>indented</b> answer\n"), (True, "The answer is Paris."), (False, None)]
    assert decided(server, first)["reviewer"] == "ann"


def test_no_slip_decides_an_item_unseen_or_loses_a_correction(start, page):
    server = start()
    first, *others = waiting(server, "First?", "Second?", "Third?", "Fourth?")
    sign_in(page, server)
    shows(page, "First?")
    page.get_by_role("button", name="Wrong").dblclick()
    page.keyboard.press("Space")
    shows(page, "Second?")
    page.keyboard.press("Space")

    later(page, 5)
    page.keyboard.type("was a swan")
    correction = page.get_by_label("The right answer")
    expect(correction).to_have_value("was a swan")
    expect(page.locator("#item .question .text")).to_have_text("Second?")
    assert decided(server, first)["correct"] is False

    press(page, "Send")
    shows(page, "Third?")
    page.keyboard.type("Half a thought")
    expect(page.locator("#undo")).to_be_in_viewport()
    press(page, "Undo")
    expect(correction).to_have_value("was a swan")
    assert "resolved" not in [status(server, id_) for id_ in others]
    press(page, "Send")
    expect(correction).to_have_value("Half a thought")


def test_it_shows_why_and_checks_a_correction_of_json_or_of_a_call(start, page):
    server = start()
    cases = (helpdesk.GROUNDED, helpdesk.EXTRACTED, helpdesk.CALLED, helpdesk.LONG)
    _, extracted, called, _ = (queued(server, **case) for case in cases)
    sign_in(page, server)
    weakest, why = page.locator(".draft .is-weak"), page.locator(".draft .why")

    shows(page, "Can I return shoes?")
    expect(weakest).to_have_text("A return costs 4 euros.")
    expect(why).to_contain_text("No passage supports this sentence")
    expect(page.locator("aside mark")).to_have_text("You can send back any unworn item within 30 days of delivery.")
    press(page, "Wrong")

    shows(page, helpdesk.EXTRACTED["question"])
    expect(weakest).to_have_text("2024-03-01")
    expect(page.locator(".question mark")).to_have_text(["2", "blue kettle"])
    press(page, "Correct it")
    for text, complaint in (
        ("Two kettles", "not valid JSON"),
        ('{"product": "kettle"}', "“quantity” is missing"),
        ('{"product": "kettle", "quantity": "2"}', "must be of the type integer"),
        ('{"product": "kettle", "quantity": 2}', None),
    ):
        page.get_by_label("The right answer").fill(text)
        press(page, "Send")
        if complaint:
            expect(page.locator(".editor .complaint")).to_contain_text(complaint)

    shows(page, helpdesk.CALLED["question"])
    expect(page.locator(".draft dt")).to_have_text(["Tool", "order_id", "account"])
    expect(weakest).to_have_text("12345")
    press(page, "Correct it")
    page.get_by_label("order_id").fill("777")
    press(page, "Send")

    expect(page.locator(".draft .cut")).to_be_visible()
    expect(page.locator(".draft .answer")).to_be_in_viewport()
    expect(page.locator(".draft .bold")).to_have_text("the red button")
    expect(page.get_by_text("find_order")).to_be_hidden()
    page.get_by_text(re.compile(r"\d+ earlier messages")).click()
    expect(page.locator("aside .fields dd:not(:empty)")).to_have_text(["find_order", "A-17"])
    assert fits_the_screen(page)

    later(page, 5)
    assert decided(server, extracted)["answer"] == text
    (call,) = decided(server, called)["tool_calls"]
    assert json.loads(call["function"]["arguments"]) == {"order_id": "777", "account": 9007199254740993}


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
    assert page.locator("#item").locator(".meter, .is-weak, .why").count() == 0
    press(page, "Wrong")
    later(page, 5)
    expect(page.locator("#last")).to_contain_text(re.compile(r"The model was .?\d+% confident"))


def test_twins_are_answered_together_and_for_anyone_only_if_the_reviewer_says_so(start, page):
    server, support = start(), UNSURE | {"profile": "support"}
    own, twin, stranger, another = (queued(server, "Fee?", abstention=support, user=name) for name in "aabc")
    queued(server, "My balance?", abstention=support)
    sign_in(page, server)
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
    answers = [decided(server, id_)["answer"] for id_ in (own, twin, stranger, another)]
    assert answers == ["No fee for you."] * 2 + ["Returns are free."] * 2


def test_a_refused_decision_stays_in_view_and_signing_out_leaves_nothing(start, page):
    server = start()
    (held,) = waiting(server, "Held?")
    claim(server)
    sign_in(page, server)
    expect(page.get_by_text("Others hold every item")).to_be_visible()
    lost, kept = queued(server, "Lost?"), queued(server, **helpdesk.LONG)
    later(page, 2)
    shows(page, "Lost?")
    page.keyboard.type("My careful answer")
    act(server, lost, "resolve", correct=True)
    press(page, "Send")
    later(page, 5)
    notice = page.locator("#refusals")
    expect(notice).to_contain_text(re.compile(r"was not kept.*different decision.*Lost\?"))
    page.mouse.wheel(0, 2000)
    expect(notice.get_by_text("My careful answer")).to_be_in_viewport()

    press(page, "Sign out")
    expect(page.get_by_label("Reviewer key")).to_be_visible()
    assert not re.search(r"Lost\?|Background|careful", page.content())
    assert [status(server, id_) for id_ in (held, kept)] == ["claimed", "open"]


def test_a_tab_that_closes_gives_its_items_back_and_one_that_dies_holds_them_briefly(start, open_page):
    server, page = start(), open_page()
    first, second = waiting(server, "First?", "Second?")
    sign_in(page, server)
    shows(page, "First?")
    item = get(server, f"/v1/reviews/{first}")
    assert item["lease_expires"] - item["created"] < 90
    page.keyboard.press("w")
    shows(page, "Second?")
    page.goto("about:blank")
    assert decided(server, first)["correct"] is False
    wait_until(lambda: status(server, second) == "open")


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
