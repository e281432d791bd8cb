"""What the queue shows of a draft's claims, the marks on them, and the form of a correction."""

import json
import re

from tests.support import helpdesk
from tests.support.browser import expect, fits_the_screen, is_uncovered, later, press, shows, sign_in, undone
from tests.support.chat import user
from tests.support.helpdesk import ARTICLE, decided, status
from tests.support.judged import SURE, doubted, with_fields, with_sentences
from tests.support.reviewing import UNSURE, queued

REVIEWER = "reviewer-key"
REFUND = "We refund the original payment method within 5 working days."
POINTS = [f"👟 Point {number} of the policy is as the article has it, at some length." for number in range(1, 10)]
INVENTED = "Refunds take 30 working days."


def weakest_in_view(page):
    """The weakest claim, wherever it shows first."""
    claim = page.locator("#item .weakest:visible").first
    assert is_uncovered(claim) and is_uncovered(page.locator("#item .question"))
    return claim


def complains(page, complaint):
    press(page, "Send")
    expect(page.locator(".editor .complaint")).to_contain_text(complaint)


def test_a_late_weak_claim_is_in_view_first_and_a_mark_on_it_is_kept(desk, page):
    messages = [{"role": "system", "content": ARTICLE}, *user("What is the policy?")]
    draft = "\n".join(f"- {point}" for point in (*POINTS, INVENTED))
    verdicts = dict.fromkeys(POINTS, SURE) | {INVENTED: doubted("contradicted", ARTICLE, REFUND)}
    marked, accepted = (with_sentences(desk, messages, draft, verdicts) for _ in range(2))
    sign_in(page, desk)
    shows(page, "What is the policy?")
    claim = weakest_in_view(page)
    expect(claim).to_contain_text(re.compile(f"{INVENTED}10%.*The source says otherwise{REFUND}"))
    assert page.locator(".draft .claim > .text").all_text_contents() == draft.split("\n")

    claim.get_by_role("checkbox").check()
    expect(page.locator(".draft").get_by_role("checkbox").last).to_be_checked()
    expect(page.get_by_role("button", name="Accept")).to_be_disabled()
    page.keyboard.type("Refunds take 5 days.")
    with undone(page):
        press(page, "Send")
    expect(page.locator(".draft").get_by_role("checkbox").last).to_be_checked()
    press(page, "Send")

    # Accept first leads through what has not been on screen.
    shows(page, "What is the policy?")
    expect(page.get_by_role("button", name="Accept")).to_be_hidden()
    while page.get_by_role("button", name="Read on").is_visible():
        page.keyboard.press("Control+Enter")
    assert is_uncovered(page.locator(".draft .claim").last) and status(desk, accepted) == "claimed"
    press(page, "Accept")
    later(page, 5)
    assert decided(desk, accepted, REVIEWER)["correct"] is True
    assert decided(desk, marked, REVIEWER)["answer"] == draft.replace(INVENTED, "Refunds take 5 days.")
    assert decided(desk, marked, REVIEWER)["wrong_spans"] == [[len(draft) - len(INVENTED), len(draft)]]

    page.get_by_role("link", name="History").click()
    page.locator(".row > summary", has_text="Corrected").press("Enter")
    expect(page.locator("#history .draft .claim", has=page.locator(".tag"))).to_contain_text(INVENTED)


def test_json_is_shown_and_corrected_by_its_fields_however_it_was_asked_for(desk, page):
    value = {f"field_{number}": number for number in range(19)} | {"coupon": "SAVE10"}
    ways = (
        {"response_format": {"type": "json_object"}},
        {"structured_outputs": {"json": json.dumps({"type": "object"})}},
        {},
    )
    ids = [
        with_fields(desk, f"Way {n}?", value, {"coupon": doubted("unsupported")}, **way) for n, way in enumerate(ways)
    ]
    sign_in(page, desk)
    for number in range(len(ways)):
        shows(page, f"Way {number}?")
        expect(weakest_in_view(page)).to_contain_text(re.compile("couponSAVE10.*No source says this"))
        expect(page.get_by_role("button", name="Accept")).to_be_hidden()
        page.keyboard.type("NONE")
        if number == 2:
            press(page, "Edit as JSON")
            page.get_by_label("The right answer").fill("There is no coupon.")
            complains(page, "not valid JSON")
            press(page, "Correct the fields instead")
        press(page, "Send")
    later(page, 5)
    for review_id in ids:
        assert json.loads(decided(desk, review_id, REVIEWER)["answer"]) == value | {"coupon": "NONE"}
        assert decided(desk, review_id, REVIEWER)["wrong_paths"] == ["/coupon"]


def test_a_correction_has_the_form_that_its_request_asked_for(desk, page):
    choices = {"structured_outputs": {"choice": ["sales", "billing"]}}
    label = with_sentences(desk, "Whose is it?", "sales", {"sales": doubted("uncertain")}, **choices)
    extracted, called = queued(desk, **helpdesk.EXTRACTED), queued(desk, **helpdesk.CALLED)
    broken = {"messages": user("Broken?"), "draft": '{"product": "kettle", "quantity": 0}'}
    broken["response_format"] = helpdesk.EXTRACTED["response_format"]
    desk.http("POST", "/v1/reviews", "app-key", json=broken).raise_for_status()
    sign_in(page, desk)
    form = page.locator(".editor")

    shows(page, "Whose is it?")
    press(page, "Correct it")
    expect(form.locator("textarea")).to_have_count(0)
    complains(page, "Choose a label")
    form.get_by_label("The right label").select_option("billing")
    press(page, "Send")

    shows(page, helpdesk.EXTRACTED["question"])
    press(page, "Correct it")
    form.get_by_label("quantity").fill("two")
    complains(page, "must be of the type integer")
    form.get_by_label("quantity").fill("3")
    for date in ("2024-31-12", "2023-02-29"):
        form.get_by_label("delivered").fill(date)
        complains(page, "a real date")
    form.get_by_label("delivered").fill("")
    press(page, "Send")

    shows(page, helpdesk.CALLED["question"])
    expect(page.locator(".draft .name")).to_contain_text(["Tool", "order_id", "account"])
    press(page, "Correct it")
    form.get_by_label("order_id").fill("777")
    form.get_by_label("postcode").fill("90210")
    press(page, "Send")

    shows(page, "Broken?")
    expect(page.locator(".fault")).to_contain_text("breaks the request's schema: /quantity")
    assert is_uncovered(page.locator(".fault"))
    expect(page.get_by_role("button", name="Accept anyway")).to_be_enabled()
    later(page, 5)
    assert decided(desk, label, REVIEWER)["answer"] == "billing"
    assert json.loads(decided(desk, extracted, REVIEWER)["answer"]) == {"product": "blue kettle", "quantity": 3}
    (call,) = decided(desk, called, REVIEWER)["tool_calls"]
    arguments = {"order_id": "777", "account": 9007199254740993, "postcode": "90210"}
    assert json.loads(call["function"]["arguments"]) == arguments


def test_nothing_of_a_draft_or_its_metadata_is_hidden_and_a_long_conversation_is_folded(desk, page):
    address, draft = "https://shop.example/help/" + "returns-and-refunds/" * 8, "# of items: 3, or 2**3**4 in `all`"
    queued(desk, "How many?", says=draft, metadata={"page": address}, abstention=UNSURE)
    queued(desk, **helpdesk.LONG)
    sign_in(page, desk)
    shows(page, "How many?")
    assert " ".join(page.locator(".draft .claim > .text").all_inner_texts()) == draft
    value = page.get_by_text(address)
    assert value.evaluate("(node) => node.scrollWidth <= node.clientWidth") and fits_the_screen(page)
    press(page, "Wrong")

    shows(page, "How do I reset it?")
    expect(page.locator(".question .before")).to_have_text("Earlier: Turn 7.")
    expect(page.locator(".draft .cut")).to_be_visible()
    expect(page.locator(".draft .bold")).to_have_text("the red button")
    expect(page.get_by_text("find_order")).to_be_hidden()
    page.get_by_text(re.compile(r"\d+ earlier messages")).click()
    expect(page.locator("aside .fields .text")).to_have_text(["find_order", "A-17"])
    assert fits_the_screen(page)
