"""Chromium, with none of its own traffic."""

from contextlib import closing, contextmanager

from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=30_000)

SIZES = {
    "desktop": {"viewport": {"width": 1280, "height": 800}},
    "phone": {"viewport": {"width": 360, "height": 640}, "has_touch": True, "is_mobile": True, "color_scheme": "dark"},
}


@contextmanager
def launched(executable):
    """While it is open, Playwright keeps an event loop running on this thread."""
    arguments = ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=executable, args=arguments)) as browser,
    ):
        yield browser


def sign_in(page, server, key="ann-key", path="review"):
    page.goto(f"{server.url}/{path}")
    page.locator("#key").fill(key)
    page.keyboard.press("Enter")


def shows(page, question):
    """Wait until the queue has this question on screen, and takes a decision on it."""
    expect(page.locator("#item .question .text")).to_have_text(question)
    later(page, 1)
    expect(page.locator("#item .controls [aria-disabled]")).to_have_count(0)


def later(page, seconds):
    """Move the page's clock on, once it has drawn what it has."""
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    page.clock.fast_forward(round(1000 * seconds))


def press(page, name):
    """A button is tapped on a phone, and reached by the keyboard elsewhere, once it works."""
    button = page.get_by_role("button", name=name, exact=True)
    if button.get_attribute("aria-disabled"):
        page.clock.fast_forward(700)
    expect(button).to_be_enabled()
    if page.viewport_size != SIZES["phone"]["viewport"]:
        return button.press("Enter")
    # The browser counts a double tap by the real clock, and the page takes none as a decision.
    page.wait_for_timeout(500)
    return button.tap()


@contextmanager
def undone(page):
    """Undoes the block's decision. The page's clock stands meanwhile, or a slow machine would be too late."""
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 5)
    yield
    press(page, "Undo")
    page.clock.resume()


def is_uncovered(locator):
    """All of it is on screen, with nothing over its top or its bottom."""
    return locator.evaluate("""(node) => {
        const { left, width, top, bottom } = node.getBoundingClientRect();
        return [top + 2, bottom - 2].every((y) => node.contains(document.elementFromPoint(left + width / 2, y)));
    }""")


def fits_the_screen(page):
    return page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
