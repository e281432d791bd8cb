"""The playground in a real browser, and the code that it gives."""

import json
import os
import subprocess
import sys

from tests.support.browser import expect, fits_the_screen, press, sign_in
from tests.support.reviewing import get

AWKWARD = 'Is it "Bo\'s" $HOME, `id` or C:\\true?\n<b>北京</b>'


def test_a_newcomer_asks_moves_the_threshold_and_leaves_no_trace(start, engine, page, monkeypatch):
    server = start(audit_rate=1, mode="review")
    before = server.metric("knowsvc_verdicts_total")
    sign_in(page, server, "wrong", path="")
    expect(page.locator("#key-problem")).to_contain_text("does not know that key")
    sign_in(page, server, "app-key", path="")
    page.get_by_label("Question", exact=True).press("Enter")
    ruling, threshold = page.locator("#ruling"), page.get_by_role("slider")
    expect(page.locator("#answer .claim > .text")).to_have_text("The answer is Paris.")
    for key, word, value in (("End", "does not know", 1), ("Home", "The model knows", 0)):
        threshold.press(key)
        expect(ruling).to_contain_text(word)
        expect(page.locator("#snippet")).to_contain_text(f'"min_confidence": {value}')

    monkeypatch.setattr(engine, "says", "You can send back any unworn item within 30 days. A return ~costs ~4 ~euros.")
    page.get_by_label("An article").check()
    press(page, "Ask")
    expect(page.locator(".claim > .text")).to_have_count(2)
    expect(page.locator(".claim .meter")).to_have_count(2)

    engine.says = '{"product": "blue kettle", "order_number": "48213", "delivery_date": "~2024-03-01"}'
    page.get_by_label("JSON", exact=True).check()
    press(page, "Ask")
    expect(page.locator("#answer .fields .meter")).to_have_count(3)
    threshold.press("End")
    expect(page.locator(".claim .problem")).to_have_count(3)
    expect(page.locator(".claim blockquote").first).to_contain_text("blue kettle")
    page.get_by_label("JSON Schema").fill("{type: object}")
    press(page, "Ask")
    expect(page.locator("#problem")).to_contain_text("not valid JSON")
    assert fits_the_screen(page)
    assert (server.metric("knowsvc_verdicts_total"), get(server, "/v1/reviews")["data"]) == (before, [])


def test_it_shows_the_trimmed_reply_beside_the_draft(desk, page, engine, monkeypatch):
    first, last = "The capital of France is Paris.", "It lies on the Seine."
    monkeypatch.setattr(engine, "says", f"{first} It ~has ~4 ~million ~bridges. {last}")
    sign_in(page, desk, "app-key", path="playground")
    press(page, "Ask")
    trimmed, threshold = page.locator("#trimmed"), page.get_by_role("slider")
    expect(page.locator(".claim > .text")).to_have_count(3)
    expect(trimmed.locator(".text")).to_have_text(f"{first} […] {last}")
    expect(trimmed).to_contain_text("It leaves out 1 claim.")
    assert fits_the_screen(page)
    threshold.press("End")
    expect(trimmed).to_contain_text("all of the answer is withheld")
    threshold.press("Home")
    expect(trimmed.locator(".text")).to_contain_text("4 million bridges")


def with_verdict(page, **changes):
    """The server's own reply, with a verdict that the scripted engine does not give on demand."""

    def change(route):
        reply = route.fetch().json()
        reply["choices"][0]["knowledge"] |= changes
        route.fulfill(json=reply)

    page.route("**/v1/chat/completions", change)


def test_each_claim_has_its_problem_and_source_and_near_figures_are_told_apart(desk, page, engine, monkeypatch):
    monkeypatch.setattr(engine, "says", '{"product": "red kettle", "order_number": "48213", "delivery_date": "today"}')
    fields = [
        {
            "path": "/product",
            "confidence": 0.2,
            "problem": "contradicted",
            "support": {"message": 1, "start": 11, "end": 22},
        },
        {
            "path": "/order_number",
            "confidence": 0.99,
            "problem": None,
            "support": {"message": 1, "start": 34, "end": 39},
        },
        {"path": "/delivery_date", "confidence": 0.3, "problem": "unsupported", "support": None},
    ]
    with_verdict(page, fields=fields, knows=False, confidence=0.8062, threshold=0.8137465912345678)
    sign_in(page, desk, "app-key", path="playground")
    page.get_by_label("JSON", exact=True).check()
    press(page, "Ask")
    expect(page.locator(".claim .problem")).to_have_text(["The source says otherwise", "No source says this"])
    expect(page.locator(".claim blockquote mark")).to_have_text(["blue kettle", "48213"])
    expect(page.locator("#ruling")).to_contain_text("does not know80.6%")
    expect(page.locator("#threshold-value")).to_have_text("81.4%")
    assert "min_confidence" not in page.locator("#snippet").inner_text()


def test_it_shows_the_servers_own_result_and_never_an_earlier_one(desk, page):
    sign_in(page, desk, "app-key", path="playground")
    verdict, consequence = page.locator("#verdict"), page.locator("#consequence")
    press(page, "Ask")
    page.get_by_role("slider").press("Home")
    page.get_by_label("Profile").select_option("bounded")
    expect(verdict).to_be_hidden()
    page.reload()
    expect(page.get_by_label("Profile")).to_have_value("bounded")
    press(page, "Ask")
    expect(page.locator("#ruling")).to_contain_text("The risk is not certified")
    expect(consequence).to_contain_text("the server withholds")
    page.get_by_role("slider").press("Home")
    expect(consequence).to_contain_text("With this min_confidence, the server delivers")
    press(page, "Go back to the server's threshold")
    expect(consequence).to_contain_text("the server withholds")

    for handler, buttons in ((lambda route: route.abort(), ["Ask"]), (lambda route: None, ["Ask", "Stop"])):
        expect(verdict).to_be_visible()
        page.route("**/v1/chat/completions", handler)
        for name in buttons:
            press(page, name)
        expect(verdict).to_be_hidden()
        page.unroute("**/v1/chat/completions")
        press(page, "Ask")


def test_the_copied_code_runs_and_sends_the_same_request(desk, engine, open_page, monkeypatch):
    server, page = desk, open_page()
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

    monkeypatch.setattr(engine, "says", '{"product": "kettle", "order_number": "1", "delivery_date": "~never"}')
    page.get_by_label("JSON", exact=True).check()
    press(page, "Ask")
    page.get_by_role("slider").press("End")
    assert run(sys.executable, "-c", copied("Python")).startswith("I don't know")
    logging = f"async () => {{ let said; const console = {{log: (text) => said = text}}; {process}"
    assert page.evaluate(f"{logging} {copied('JavaScript')} return said; }}").startswith("I don't know")
