"""The playground in a real browser, and the code that it gives."""

import json
import os
import subprocess
import sys

from tests.support.browser import expect, fits_the_screen, press, sign_in
from tests.support.reviewing import get

AWKWARD = 'Is it "Bo\'s" $HOME, `id` or C:\\true?\n<b>北京</b>'


def test_a_newcomer_asks_moves_the_threshold_and_leaves_no_trace(start, engine, page):
    server = start(audit_rate=1, mode="review")
    before = server.metric("knowsvc_verdicts_total")
    sign_in(page, server, "wrong", path="")
    expect(page.locator("#key-problem")).to_contain_text("does not know that key")
    sign_in(page, server, "app-key", path="")
    page.get_by_label("Question", exact=True).press("Enter")
    ruling, threshold = page.locator("#ruling"), page.get_by_role("slider")
    expect(page.locator("#answer")).to_have_text("The answer is Paris.")
    for key, word, value in (("End", "does not know", 1), ("Home", "The model knows", 0)):
        threshold.press(key)
        expect(ruling).to_contain_text(word)
        expect(page.locator("#snippet")).to_contain_text(f'"min_confidence": {value}')

    engine.says = "You can send back any unworn item within 30 days. A return ~costs ~4 ~euros."
    page.get_by_label("An article").check()
    press(page, "Ask")
    expect(page.locator(".parts blockquote mark")).to_contain_text("within 30 days of delivery.")
    expect(page.locator(".parts li").last).to_contain_text("No passage supports this sentence.")

    engine.says = '{"product": "blue kettle", "order_number": "48213", "delivery_date": "~2024-03-01"}'
    page.get_by_label("JSON", exact=True).check()
    press(page, "Ask")
    expect(page.locator("#answer .fields .meter")).to_have_count(3)
    threshold.press("End")
    expect(page.locator("#answer .why")).to_contain_text("delivery_dateThe source does not have these words.")
    page.get_by_label("JSON Schema").fill("{type: object}")
    press(page, "Ask")
    expect(page.locator("#problem")).to_contain_text("not valid JSON")
    assert fits_the_screen(page)
    assert (server.metric("knowsvc_verdicts_total"), get(server, "/v1/reviews")["data"]) == (before, [])


def test_the_copied_code_runs_and_sends_the_same_request(start, engine, open_page):
    server, page = start(), open_page()
    page.context.grant_permissions(["clipboard-read"])
    sign_in(page, server, "app-key", path="playground")
    page.get_by_label("Question", exact=True).fill(AWKWARD)
    press(page, "Ask")
    page.get_by_role("slider").press("Home")

    def copied(language):
        page.get_by_label(language, exact=True).check()
        page.locator("#code button").click()
        code = page.evaluate("navigator.clipboard.readText()")
        assert "app-key" not in code
        return code

    def run(*command):
        env = os.environ | {"KNOWSVC_API_KEY": "app-key"}
        return subprocess.run(command, env=env, check=True, capture_output=True, text=True).stdout

    engine.requests.clear()
    assert run(sys.executable, "-c", copied("Python")).startswith("The answer is Paris. 0.")
    assert json.loads(run("sh", "-c", copied("curl")))["choices"][0]["knowledge"]["threshold"] == 0
    process = "const process = {env: {KNOWSVC_API_KEY: 'app-key'}};"
    assert page.evaluate(f"async () => {{ {process} {copied('JavaScript')} return choice.knowledge.knows; }}")
    assert [request["messages"][-1]["content"] for request in engine.requests] == [AWKWARD] * 3
