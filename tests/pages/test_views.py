"""The calibration view, in a real browser."""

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
from tests.support.helpdesk import waiting
from tests.support.reviewing import UNSURE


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


def test_the_audits_that_it_asks_for_are_enough_and_a_lower_rate_takes_no_figure_away(start, page, home):
    server, database, rng = start(audit_rate=0.02), f"sqlite:///{home}/knowsvc.db", np.random.default_rng(0)
    sentence, figures = page.locator(".sentence"), page.locator(".tiles dd b:not(.muted)")

    def decide(count, rate):
        add_audits(database, *TRAFFIC["too sure"].answers(rng, count), rate=rate, task="recall")
        page.reload()

    sign_in(page, server, path="review#calibration")
    expect(sentence).to_contain_text("too early")
    decide(6, rate=0.02)
    expect(sentence).to_contain_text("more audits")
    expect(page.locator(".step")).to_contain_text("Raise KNOWSVC_AUDIT_RATE to 0.2")
    asked = int(re.search(r"\d+", sentence.inner_text())[0])

    decide(round(1.5 * asked), rate=1)
    expect(sentence).to_contain_text(re.compile(r"^No: .* \d+% of answers are right .* promises \d+%"))
    shown = figures.count()
    assert shown >= 3

    decide(3, rate=0.02)
    expect(page.locator(".basis")).to_contain_text(f"from {9 + round(1.5 * asked)} audits")
    expect(sentence).to_contain_text(re.compile("^No: "))
    assert (figures.count(), fits_the_screen(page)) == (shown, True)


def test_a_failing_task_is_named_and_no_figure_stays_under_another_profiles_name(start, page):
    desk = start(audit_rate=0.02)
    database, rng = f"sqlite:///{desk.home}/knowsvc.db", np.random.default_rng(1)
    add_audits(database, *TRAFFIC["mostly right"].answers(rng, 900), task="grounded", profile="support")
    add_audits(database, [True, False] * 30, [0.96, 0.94] * 30, task="recall", profile="support")
    waiting(desk, "Undecided?", abstention=UNSURE | {"profile": "support"})
    sign_in(page, desk, path="review#calibration")
    profile, trust = page.locator("#calibration").get_by_label("Profile"), page.locator(".trust")
    profile.select_option("support")
    expect(trust).to_contain_text(re.compile(r"fails for the task recall.*50% of answers are right.*promises 95%"))
    expect(trust).to_have_class(re.compile("weak"))
    expect(page.locator(".tiles .card").first).to_contain_text(re.compile(r"Wrong among known\d+%"))
    expect(page.locator(".tiles .card", has_text="among the rest")).to_contain_text("decide a review first")

    page.reload()
    expect(profile).to_have_value("support")
    expect(trust).to_contain_text("fails for the task")
    page.route("**/v1/calibration*", lambda route: route.abort())
    profile.select_option("default")
    expect(page.locator("#problem")).to_contain_text("cannot be reached")
    assert "%" not in page.locator("#calibration").inner_text()
    page.unroute("**/v1/calibration*")
    later(page, 2)
    expect(trust).to_contain_text("too early")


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
