"""The review page in a real Chromium."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.browser import browser_page, expect
from tests.support.reviewing import act, ask, get, queued
from tests.support.servers import wait_until


@pytest.fixture
def page(chromium):
    with browser_page(chromium) as opened:
        errors = []
        opened.on("pageerror", lambda error: errors.append(error))
        yield opened
        assert errors == []


def sign_in(page, server, key="reviewer-key"):
    page.goto(f"{server.url}/review")
    page.get_by_label("Reviewer key").fill(key)
    page.keyboard.press("Enter")


def outcome(server, review_id):
    item = get(server, f"/v1/reviews/{review_id}", "app-key", wait=60)
    return item["correct"], item["answer"]


def test_questions_go_through_the_page_by_keyboard_and_their_answers_come_back(start, page):
    server, markup = start(), "<script>alert(1)</script><img src=x onerror=alert(2)> **plain**"
    ids = [queued(server, question) for question in (markup, "Second?", "Third?")]
    addresses = []
    page.on("request", lambda request: addresses.append(request.url))
    sign_in(page, server, "app-key")
    expect(page.get_by_role("alert")).to_contain_text("not a reviewer's")
    sign_in(page, server)
    question = page.locator(".question .text")

    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(outcome, server, ids[0])
        expect(question).to_have_text(markup)
        assert page.locator("#conversation img, #conversation script").count() == 0
        expect(page.locator("#backlog")).to_contain_text("3 reviews")
        page.keyboard.press("c")
        page.keyboard.type("a <b>sure</b> answer")
        page.keyboard.press("Control+Enter")
        for text, key in (("Second?", "s"), ("Third?", "a"), ("Second?", "u"), ("Third?", "w"), ("Second?", "a")):
            expect(question).to_have_text(text)
            page.keyboard.press(key)
        expect(page.get_by_text("Nothing is waiting")).to_be_visible()
        assert waiting.result() == (False, "a <b>sure</b> answer")

    assert outcome(server, ids[2]) == (False, None)
    assert outcome(server, ids[1]) == (True, get(server, f"/v1/reviews/{ids[1]}")["draft"])
    page.get_by_role("link", name="Calibration").click()
    expect(page.locator("#basis")).to_contain_text("3 labelled answers alone")
    expect(page.locator("#plot circle").first).to_be_visible()
    assert addresses and all(address.startswith(server.url) for address in addresses)


def test_on_a_phone_an_audit_hides_its_confidence_until_the_decision(start, page):
    server = start(audit_rate=1)
    page.set_viewport_size({"width": 360, "height": 640})
    sign_in(page, server)
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    ask(server, "w" * 200, abstention=False, temperature=2, seed=0, max_tokens=8)

    expect(page.locator("#confidence")).to_contain_text("hidden")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.get_by_role("button", name="Wrong").click()
    expect(page.get_by_role("status")).to_contain_text(re.compile(r"The model was \d+% confident"))


def test_a_decision_outlasts_a_dropped_connection_and_a_lost_race_is_told(start, page):
    server = start()
    first, second, third = (queued(server, question) for question in ("First?", "Second?", "Third?"))
    sign_in(page, server)
    expect(page.locator(".question .text")).to_have_text("First?")
    page.route("**/resolve", lambda route: route.abort())
    page.keyboard.press("w")
    expect(page.get_by_role("alert")).to_contain_text("will be sent again")
    page.unroute("**/resolve")
    assert outcome(server, first) == (False, None)

    act(server, second, "resolve", correct=False, answer="Someone was faster")
    page.keyboard.press("w")
    expect(page.get_by_role("alert")).to_contain_text("was not kept")
    page.goto("about:blank")
    wait_until(lambda: get(server, f"/v1/reviews/{third}")["status"] == "open")
