"""Takes the docs' pictures of the playground and the review page, on a real server with the default model.

    python -m scripts.pictures

It needs Chromium on the PATH.
"""

import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import Page

from knowsvc.settings import Settings
from tests.support import servers
from tests.support.browser import expect, launched, sign_in

DOCS = servers.ROOT / "docs"
_ARTICLE = (
    "You can send back any unworn item within 30 days of delivery. A return label costs 4 euros, and members get it"
    " free. Refunds go to the original card within 5 working days. Gift cards cannot be returned."
)
_QUESTION = "How long do I have to return shoes? Can I do it in a store?"
_WIDTH = 1180
_PATIENCE_MS = 600_000


def save(page: Page, name: str, last: str) -> None:
    """The picture ends just under the element `last`."""
    bottom = page.locator(last).last.evaluate("(node) => node.getBoundingClientRect().bottom + scrollY")
    page.screenshot(path=DOCS / name, full_page=True, clip={"x": 0, "y": 0, "width": _WIDTH, "height": bottom + 16})


def playground(page: Page, server: servers.Server) -> dict[str, object]:
    """Returns the request that the page sent."""
    sign_in(page, server, "app-key", path="playground")
    page.get_by_label("An article").check()
    page.get_by_role("textbox", name="Article").fill(_ARTICLE)
    page.get_by_role("textbox", name="Question").fill(_QUESTION)
    with page.expect_request("**/v1/chat/completions") as sent:
        page.get_by_role("button", name="Ask").click()
    expect(page.locator("#trimmed .text")).to_be_visible(timeout=_PATIENCE_MS)
    print(page.locator("#verdict").inner_text())
    save(page, "playground.png", "#verdict")
    return dict(sent.value.post_data_json or {})


def queue(page: Page, server: servers.Server, request: dict[str, object]) -> None:
    own = {"user": "customer-208", "metadata": {"ticket": "48213"}, "abstention": {"mode": "review"}}
    server.http("POST", "/v1/chat/completions", "app-key", json=request | own).raise_for_status()
    sign_in(page, server, "reviewer-key")
    expect(page.get_by_role("button", name="Accept")).to_be_enabled()
    save(page, "review.png", "#item")


def main() -> None:
    model = Settings.model_fields["model"].default
    # The tests' servers have no reader, and an empty variable gives the default one.
    env = servers.KEYS | {"KNOWSVC_READER": ""}
    with (
        tempfile.TemporaryDirectory() as home,
        servers.serving("local", model, Path(home), env=env) as server,
        launched(shutil.which("chromium")) as browser,
    ):
        page = browser.new_page(viewport={"width": _WIDTH, "height": 800}, device_scale_factor=1.5)
        request = playground(page, server)
        queue(page, server, request)


if __name__ == "__main__":
    main()
