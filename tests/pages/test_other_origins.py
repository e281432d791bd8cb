"""What a real browser sends for a page that is not ours, to a server with no key."""

import json

from knowsvc.settings import Settings
from tests.support import browser, servers
from tests.support.chat import request
from tests.support.scripted import ScriptedEngine

POST = """([url, body]) => fetch(url, {method: "POST", mode: "no-cors", body}).then(() => null)"""


def test_only_our_own_page_and_a_listed_one_queue_an_item(chromium, tmp_path):
    def serving(name, **settings):
        own = Settings(home=tmp_path / name, port=servers.free_port(), **settings)
        return servers.serving_here(ScriptedEngine(), own)

    body = json.dumps(request(abstention={"mode": "review", "min_confidence": 1}))
    with (
        serving("other") as other,
        serving("listed") as listed,
        serving("ours", cors_origins=listed.url) as ours,
        browser.launched(chromium) as launched,
    ):
        page, queued = launched.new_page(), []
        for site in (other, ours, listed):
            page.goto(f"{site.url}/health")
            page.evaluate(POST, [f"{ours.url}/v1/chat/completions", body])
            queued.append(len(ours.http("GET", "/v1/reviews").json()["data"]))
    assert queued == [0, 1, 2]
