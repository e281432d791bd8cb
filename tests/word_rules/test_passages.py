import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from knowsvc.word_rules.passages import Reading
from tests.support.growth import is_linear

TOLD = "Parcels arrive within 4 days. Sale items cannot be returned, and gift cards last for two years."
ASKED = "Is there a fee?"


def passages(text, **options):
    return [text[start:end] for start, end in Reading(text, **{"from_user": True, **options}).passages]


@pytest.mark.parametrize(
    "layout",
    [
        "{told}\n\n{asked}",
        "{asked}\r\n\r\n{told}",
        "Context: {told} Question: {asked}",
        "**Passage 1:** {told}\n{asked}",
        "## Article\n{told}\n\n## Question\n{asked}",
        "{asked}\n<\u200bdocument id='7'>{told}</document>",
        "[1] {told}\n\n{asked}",
        '"""\n{told}\n"""\n{asked}',
        "资料：{told}\n问题：{asked}",
    ],
)
def test_a_message_parts_into_its_passage_and_its_question(layout):
    text = layout.format(told=TOLD, asked=ASKED)
    assert passages(text) == [TOLD]
    assert Reading(text, from_user=True).rest == ASKED


@pytest.mark.parametrize("label", ["Context: ", "Quelle: ", "문서: ", "Read this note:\n", "Taustatieto: "])
def test_a_labelled_passage_may_be_short(label):
    [found] = passages(f"{label}Open daily.\nKysymys: Onko se auki?")
    assert found.endswith("Open daily.")


def test_instructions_around_a_passage_are_left_out():
    text = f"You are the shop's assistant. Answer from the text below.\n\n{TOLD}\n\nNever guess an answer."
    assert passages(text, from_user=False, question=ASKED) == [TOLD]


def test_numbered_sources_are_a_passage_each():
    assert passages(f"[1] Open daily.\n[2] Closed in May.\n\n{ASKED}") == ["Open daily.", "Closed in May."]


def test_common_questions_stay_in_their_passage():
    common = "Q: Do you ship abroad?\nA: Only to Norway.\nQ: Is wrapping free?\nA: Yes."
    assert passages(f"FAQ:\n{common}\n\nQuestion: {ASKED}") == [common]


@pytest.mark.parametrize(
    "text",
    [
        "You are a helpful assistant. Be brief.",
        "You are Pip. Keep a friendly tone.\n- Use at most 3 sentences.\n- Never discuss other shops or their prices.",
        "Eres un asistente amable. Responde siempre en pocas palabras y con mucha cortesía.",
        "Be kind. The user is a beginner who is learning history. It is important to keep things short at all times.",
        "Today's date is 3 May 2031.",
    ],
)
def test_a_persona_is_no_passage(text):
    assert passages(text, from_user=False, question=ASKED) == []


@pytest.mark.parametrize(
    "text",
    [
        "Hi! I bought a kettle last week and my sister thinks I paid too much.\n\nWhat do kettles cost?",
        "Some animals sleep through the whole winter. What is this called?",
        "Ida has 12 pears. She gives 5 to Bo.\n\nHow many pears are left?",
        "Which is a metal?\n\nA. The element called iron\nB. The element called neon",
        "Why does this fail?\n\n```python\nfor each in range(10) print(each, each * each, each + 1)\n```",
    ],
)
def test_a_remark_a_preamble_a_story_options_and_code_are_no_passage(text):
    assert passages(text) == []


@pytest.mark.parametrize(
    "text",
    [
        "Which is it?\nA. red\nB. dark green\nC. blue",
        "Which is it? (a) red (b) dark green (c) blue",
        "The sky is\n\n(A) red\n(B) dark green\n(C) blue\n\nAnswer with a letter.",
        "Pick the colour:\n1) red\n2) dark green\n3) blue",
        "Classify the sample as red, dark green or blue: grass",
        "Label it with one of: red | dark green | blue.\n\nSample: grass",
        'Labels: ["red", "dark green", "blue"]\nText: grass',
        "Categories:\n- red: like blood\n- dark green: like moss\n- blue: like the sky\n\nMessage: grass",
    ],
)
def test_listed_options_are_read(text):
    assert Reading(text, from_user=True).options == ("red", "dark green", "blue")


@pytest.mark.parametrize(
    "text",
    [
        "Is it red? Answer with yes or no.",
        "Were A. Lincoln and B. Franklin friends?",
        "Answer both.\na) What is red?\nb) What is blue?",
        "It is cheap. Payment options: card, cash, cheque. It is quick.\n\nWhich is cheapest?",
        "It is cheap. It needs (a) a card, (b) a code and (c) a phone. It is quick.\n\nWhat does it need?",
    ],
)
def test_other_lists_are_no_options(text):
    assert Reading(text, from_user=True).options == ()


PARTS = ["Context:", "Q:", "A:", "<doc>", "</doc>", "\n", "\n\n", " ", "[1]", "A. x", "B. y", "- z", "```", TOLD, ASKED]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.sampled_from(PARTS) | st.text(max_size=3)), st.booleans())
def test_passages_are_ordered_spans_of_the_text(parts, from_user):
    text = "".join(parts)
    spans = Reading(text, from_user=from_user, question=None if from_user else ASKED).passages
    edges = [edge for span in spans for edge in span]
    assert edges == sorted(edges) and all(0 <= start < end <= len(text) for start, end in spans)


@pytest.mark.parametrize(
    "piece",
    [" ", "\n", "a", "<doc>", "Q: a?\n", "- which\n", "A. x\n", "which ", "# ", "```py\n", "classify as a, ", "1 "],
)
def test_long_text_takes_linear_time(piece):
    assert is_linear(lambda size: Reading(piece * (size // len(piece)) + "x?", from_user=True), 30_000)
