"""A server that is killed and comes back, and one that hangs."""

import os
import subprocess
import sys
from contextlib import contextmanager, suppress

import httpx

from tests.support.browser import SIZES, expect, later, press, shows, sign_in
from tests.support.helpdesk import decided, status, waiting
from tests.support.servers import ROOT, Server, wait_until


@contextmanager
def killable(home):
    """A server in a process of its own, on this test's port and home, which ends by SIGKILL."""
    with subprocess.Popen([sys.executable, "-m", "tests.support.helpdesk"], cwd=ROOT) as process:
        server = Server("local", "", f"http://127.0.0.1:{os.environ['KNOWSVC_PORT']}", home, process, None)

        def is_up():
            with suppress(httpx.TransportError):
                return server.http("GET", "/health").is_success

        try:
            wait_until(is_up)
            yield server
        finally:
            process.kill()


def test_decisions_that_are_made_while_the_server_is_down_arrive(start, open_page, home):
    """The desktop's tab is closed meanwhile, and the phone's reviewer signs out."""
    (desktop, phone), warnings = map(open_page, SIZES), []
    with killable(home) as server:
        ids = waiting(server, "First?", "Second?", "Third?", "Fourth?")
        for page, key, last in ((desktop, "ann-key", ids[1]), (phone, "bo-key", ids[3])):
            sign_in(page, server, key)
            with page.expect_response("**/v1/queue*"):
                wait_until(lambda last=last: status(server, last) == "claimed")
                later(page, 2)

    for page, first, second in ((desktop, "First?", "Second?"), (phone, "Third?", "Fourth?")):
        page.on("dialog", lambda dialog: (warnings.append(dialog.type), dialog.accept()))
        shows(page, first)
        page.keyboard.type(f"Not {first}")
        press(page, "Send")
        shows(page, second)
        press(page, "Wrong")
        later(page, 5)
        expect(page.locator("#problem")).to_contain_text("cannot be reached. This browser keeps 2 decisions")
        expect(page.locator("#empty h1")).to_have_text("The queue cannot be read")
    with desktop.expect_event("close"):
        desktop.close(run_before_unload=True)
    press(phone, "Sign out")
    expect(phone.get_by_label("Reviewer key")).to_be_visible()
    assert warnings == ["beforeunload", "confirm"]

    with killable(home) as server:
        sign_in(phone, server, "ann-key")
        expect(phone.locator("#who")).to_have_text("ann")
        later(phone, 10)
        press(phone, "Sign out")
        assert "resolved" not in [status(server, id_) for id_ in ids]
        for page, key in ((desktop.context.new_page(), "ann-key"), (phone, "bo-key")):
            sign_in(page, server, key)
            later(page, 10)
        found = [(item["reviewer"], item["answer"]) for item in (decided(server, id_) for id_ in ids)]
        assert found == [("ann", "Not First?"), ("ann", None), ("bo", "Not Third?"), ("bo", None)]


def test_a_server_that_hangs_is_told_and_the_page_goes_on_when_it_answers(desk, page):
    review_id, second, *_ = waiting(desk, "First?", "Second?", *(f"Number {n}?" for n in range(6)))
    sign_in(page, desk)
    with page.expect_response("**/v1/queue*"):
        wait_until(lambda: status(desk, second) == "claimed")
        later(page, 2)
    page.route("**/v1/**", lambda route: None)
    for question in ("First?", "Second?"):
        shows(page, question)
        press(page, "Wrong")
    assert page.locator("#empty h1").inner_text() == "Waiting for the server"
    page.keyboard.type("typed ahead")
    later(page, 5)
    later(page, 11)
    expect(page.locator("#problem")).to_contain_text("does not answer")
    page.unroute("**/v1/**")
    later(page, 11)
    later(page, 2)
    assert decided(desk, review_id)["correct"] is False
    expect(page.locator("#problem")).to_be_hidden()
    expect(page.get_by_label("The right answer")).to_have_value("typed ahead")
