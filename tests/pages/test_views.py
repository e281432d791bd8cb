"""The history and the calibration view, in a real browser."""

import re
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from knowsvc.calibration.heads import Calibration
from knowsvc.chat.prompts import META_PROMPTS
from knowsvc.releases.format import SeenQuestions
from knowsvc.releases.registry import Registry
from knowsvc.review.retention import DAY
from tests.support.audits import TRAFFIC, add_audits
from tests.support.browser import expect, fits_the_screen, later, press, sign_in
from tests.support.helpdesk import decided, waiting
from tests.support.reviewing import get


def test_the_history_finds_a_decision_and_amends_it(start, page):
    server = start()
    ids = waiting(server, "Is the kettle blue?", "Is the lid red?", *(f"Number {n}?" for n in range(25)))
    for id_, key in zip(ids, ("ann-key", *["bo-key"] * 26), strict=True):
        server.http("POST", f"/v1/reviews/{id_}/resolve", key, json={"correct": id_ != ids[1]}).raise_for_status()
    sign_in(page, server, path="review#history")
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
    expect(page.locator(".decisions li")).to_have_text([re.compile("Accepted.*replaced"), re.compile("It is green.$")])
    assert (decided(server, ids[0])["answer"], fits_the_screen(page)) == ("It is green.", True)
    assert sum(not label["correct"] for label in get(server, "/v1/labels")["data"]) == 2


def test_the_calibration_view_shows_only_what_enough_audits_stand_behind(start, engine, page, home):
    server, database = start(audit_rate=0.02), f"sqlite:///{home}/knowsvc.db"
    answers, sentence = TRAFFIC["mostly right"].answers(np.random.default_rng(1), 220), page.locator(".sentence")
    add_audits(database, [False, False, True], [0.2, 0.3, 0.9], task="recall")
    add_audits(database, *answers, task="grounded", created=time.time() - 9 * DAY)
    sign_in(page, server, path="review#calibration")
    expect(sentence).to_have_text("It is too early to say: that takes about 123 more audits.")
    assert page.locator(".tiles, svg").count() == 0

    page.get_by_label("Period").select_option("30")
    expect(sentence).to_contain_text("Yes: when the flag says “knows”")
    expect(page.locator(".tiles .card").first).to_contain_text(re.compile(r"Wrong among known\d+%\d+% to \d+%"))
    expect(page.locator(".tiles .card", has_text="AUROC")).to_contain_text("too few audits")
    assert (page.locator("svg circle").count(), fits_the_screen(page)) == (10, True)
    press(page, "Recall")
    expect(sentence).to_contain_text("too early")
    page.locator("#calibration").get_by_label("Profile").select_option("support")
    expect(sentence).to_have_text("It is too early to say: that takes about 100 audits.")

    page.locator("#calibration").get_by_label("Profile").select_option("default")
    fitted = Calibration(source="own", model=engine.model.identity, meta_prompts=META_PROMPTS, heads={})
    promoted = Registry(home).refit(fitted, None, evaluation={}, questions=SeenQuestions()).manifest.id
    server.http("POST", f"/v1/releases/{promoted}/promote").raise_for_status()
    later(page, 2)
    expect(page.get_by_label("Release").locator("option")).to_have_text([f"{promoted} (active)", "base"])


def test_the_demos_link_shows_its_figures_and_its_queue_and_the_plain_page_does_not(
    start, open_page, knowsvc, monkeypatch
):
    server, page = start(), open_page()
    monkeypatch.setenv("KNOWSVC_API_KEY", "ann-key")
    with ThreadPoolExecutor(1) as other:  # Playwright keeps an event loop running on this thread.
        printed = other.submit(knowsvc, "demo", "--url", server.url, "--requests", 70).result()
    sign_in(page, server, path=re.search(r"review\S+#calibration", printed)[0])
    expect(page.locator("#calibration").get_by_label("Profile")).to_have_value("default.demo")
    expect(page.locator(".basis")).to_contain_text("Estimated for all answers")
    page.get_by_role("link", name="Queue").click()
    expect(page.locator("#item")).to_contain_text("default.demo")

    page.goto(f"{server.url}/review")
    expect(page.locator("#empty h1")).to_have_text("Nothing is waiting")
    page.get_by_role("link", name="Calibration").click()
    expect(page.locator(".step")).to_contain_text("Audits are off")
