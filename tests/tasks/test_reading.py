"""A prompt's layout, as the real encoder and the shipped networks read it, and as structure alone does."""

import numpy as np
import pytest

from knowsvc.chat.request import ChatRequest
from knowsvc.engines.encoder import SentenceEncoder
from knowsvc.settings import Settings
from knowsvc.tasks import Prompt
from knowsvc.tasks.purposes import MOST_BLOCKS, shipped
from knowsvc.tasks.reading import needs_encoder, read_layout
from tests.support.growth import is_linear

TOLD = "Parcels arrive within 4 days. Sale items cannot be returned, and gift cards last for two years."
ASKED = "How long do gift cards last?"
PERSONA = "You are Pip, the assistant of a toy shop. Keep a friendly tone."


@pytest.fixture(scope="module")
def encode():
    return SentenceEncoder(Settings.model_fields["encoder"].default).encode


def said(role, content):
    return {"role": role, "content": content}


def asking(question, system=None, **options):
    opening = [said("system", system)] if system else []
    return Prompt([*opening, said("user", question)], **options)


@pytest.mark.parametrize(
    ("question", "task"),
    [
        ("Who wrote Emma?", "recall"),
        ("Who won the 2018 World Cup, 4-2?", "recall"),
        ("Who was president from 1993 - 2001?", "recall"),
        ("What is C++ 11?", "recall"),
        ("Where is gate 12?", "recall"),
        ("What happened in 1066?", "recall"),
        ("My aunt is visiting next week, and she loves opera. Who composed Tosca?", "recall"),
        ("Q: What is the capital of Peru?\nA: Lima\n\nQ: Who wrote Emma?\nA:", "recall"),
        ("How many seconds are in 3 hours?", "reasoning"),
        ("What is 3 + 4?", "reasoning"),
        ("What is twelve times seven?", "reasoning"),
        ("Solve 3x = 12.", "reasoning"),
        ("Ida has 12 pears. She gives five to Bo. How many does she have?", "reasoning"),
        ("Ana tiene 12 peras y regala 5. ¿Cuántas le quedan?", "reasoning"),
        ("A hall has 40 rows. Each row has 25 seats. Tickets cost $8. What does a full house bring in?", "reasoning"),
        (f"Context: {TOLD}\n\nWhat is 2 + 2?", "grounded"),
        (f"{TOLD}\n\nWhat lasts longest?\nA. Parcels\nB. Gift cards", "choice"),
    ],
)
def test_the_task_is_detected(encode, question, task):
    assert read_layout(asking(question), encode).task == task


@pytest.mark.parametrize(
    "system",
    [
        "You are a helpful assistant. The time is 16:40 on Friday, 2 May 2025.",
        "Sen Ayşe'sin, güler yüzlü bir kütüphanecisin. Yanıtların kısa olsun.",
        "You are a coding agent.\n<env>\nDirectory: /opt/web\nPlatform: linux\n</env>\nAsk before you delete files.",
        'Be brief. An example of a good answer: "The Seine flows through Paris."',
    ],
)
def test_a_persona_the_time_an_agents_notes_and_an_example_are_no_sources(encode, system):
    layout = read_layout(asking("Who wrote Emma?", system), encode)
    assert (layout.task, layout.question, layout.passages) == ("recall", "Who wrote Emma?", ())


@pytest.mark.parametrize(
    "messages",
    [
        [("user", f"{TOLD}\n\n{ASKED}")],
        [("user", f"{TOLD} {ASKED}")],
        [("user", f"{ASKED}\n\n{TOLD}")],
        [("user", f"Use only the context.\n\nContext: {TOLD}\n\nQuestion: {ASKED}\nAnswer:")],
        [("user", f"<documents>\n<document>{TOLD}</document>\n</documents>\n{ASKED}")],
        [("user", f"资料：{TOLD}\n问题：{ASKED}")],
        [("system", f"{PERSONA} {TOLD}"), ("user", ASKED)],
        [("user", f"Please read this:\n{TOLD}"), ("assistant", "I have."), ("user", ASKED)],
        [("user", ASKED), ("assistant", "Where?"), ("user", f"Context: {TOLD}")],
    ],
)
def test_a_passage_is_parted_from_its_question_and_its_template(encode, messages):
    layout = read_layout(Prompt([said(*each) for each in messages]), encode)
    (passage,) = layout.passages
    assert (layout.task, layout.question) == ("grounded", ASKED)
    # A label on the passage's own line stays with it, since it may name its subject.
    assert passage.text in (TOLD, f"Context: {TOLD}", f"资料：{TOLD}")
    assert messages[passage.message][1][passage.start : passage.end] == passage.text


def test_a_text_to_summarise_is_a_source(encode):
    layout = read_layout(asking(f"Summarise this: {TOLD}"), encode)
    (passage,) = layout.passages
    assert (layout.question, passage.text.endswith(TOLD)) == ("Summarise this:", True)


@pytest.mark.parametrize(
    "prompt",
    [
        asking(ASKED, "Answer only from the articles that you are given."),
        asking(f"<context>\n</context>\n\nQuestion: {ASKED}"),
        asking(f"Context:\n\nQuestion: {ASKED}"),
        Prompt.of(ChatRequest({"messages": [said("user", ASKED)], "documents": []})),
        Prompt([said("user", ASKED), said("assistant", None), said("tool", "")]),
    ],
)
def test_an_empty_retrieval_stays_grounded(encode, prompt):
    layout = read_layout(prompt, encode)
    assert (layout.task, layout.question, layout.passages) == ("grounded", ASKED, ())


@pytest.mark.parametrize(
    ("question", "system", "options"),
    [
        ("Which is a fruit?\nA. fig\nB. leek\nC. kale", None, ("fig", "leek", "kale")),
        ("Which is a fruit? (a) fig (b) leek (c) kale", None, ("fig", "leek", "kale")),
        ("Possible answers:\n- fig\n- leek\n\nWhich is a fruit?", None, ("fig", "leek")),
        ("I can't pay", "Classify each ticket as one of: billing, login.", ("billing", "login")),
        ("I can't pay", "Label each ticket as billing, login or other.", ("billing", "login", "other")),
        ("I can't pay", 'Pick the intent. Intents: ["billing", "log in"]', ("billing", "log in")),
        ("Who wrote Emma?", "Rules:\n- Be brief.\n- Be kind.", ()),
    ],
)
def test_options_are_those_of_a_list_to_choose_from(encode, question, system, options):
    assert read_layout(asking(question, system), encode).options == options


def test_documents_and_results_are_passages_with_no_model():
    messages = [said("user", ASKED), said("assistant", TOLD), said("tool", '{"fee": 0}')]
    layout = read_layout(Prompt(messages, [{"title": "Hours", "text": "Closed in May."}]), None)
    assert (layout.task, layout.question) == ("grounded", ASKED)
    assert layout.passages == ((2, None, 0, 10, '{"fee": 0}'), (None, 0, 0, 14, "Closed in May."))


def test_a_schema_and_a_grammar_need_no_encoder():
    fields, labels = asking(TOLD, PERSONA, schema={}), asking("Is it spam?", choices=["spam", "ham"])
    assert not needs_encoder(fields)
    assert not needs_encoder(labels)
    assert [each.text for each in read_layout(fields, None).passages] == [PERSONA, TOLD]
    assert read_layout(labels, None).options == ("spam", "ham")


@pytest.mark.parametrize(
    ("prompt", "task"),
    [
        (asking("Who won the 2018 World Cup, 4-2?", PERSONA), "recall"),
        (asking(f"{TOLD}\n\n{ASKED}"), "grounded"),
        (asking(ASKED, f"{TOLD} {TOLD} {TOLD}"), "grounded"),
        (asking(f"<context></context>\n{ASKED}"), "grounded"),
        (asking("Which?\nA. red\nB. blue\nAnswer:"), "choice"),
        (asking("What is 3 + 4?"), "reasoning"),
        (asking("Ida has 12 pears. She eats 5. How many are left?"), "reasoning"),
        (asking(""), "recall"),
    ],
)
def test_structure_decides_where_there_is_no_encoder(prompt, task):
    assert read_layout(prompt, None).task == task


def test_a_long_prompt_is_read_only_in_part(encode):
    read = []

    def counting(texts):
        read.extend(texts)
        return encode(texts)

    article = " ".join([TOLD] * 500)
    layout = read_layout(asking(ASKED, f"{PERSONA}\n\n{article}"), counting)
    assert [each.text for each in layout.passages] == [article]
    assert len(read) < 8

    read.clear()
    layout = read_layout(Prompt([said("user", "Hello. Who are you? " * 12)] * 100), counting)
    assert (layout.task, len(read)) == ("recall", MOST_BLOCKS)


@pytest.mark.parametrize(
    "piece", ["Word. ", "a: ", "- a\n", "A. b\n", "<a>b</a>", '{"', "```a\n", " ", "a, ", "\ud800"]
)
def test_reading_takes_linear_time(piece):
    width = len(shipped()[0].hidden_weights)

    def read(size):
        prompt = asking(piece * (size // len(piece)), piece * (size // len(piece)))
        read_layout(prompt, lambda texts: np.zeros((len(texts), width), np.float32))

    assert is_linear(read, 16_000)


@pytest.mark.parametrize(("heading", "is_source"), [("## Example 3", False), ("## Common questions", True)])
def test_a_worked_examples_passage_is_no_source_but_an_faq_is(encode, heading, is_source):
    section = f"{heading}\nThe old mill was closed in 1958.\n\nQ: When did the mill close?\nA: It closed in 1958."
    layout = read_layout(asking(ASKED, f"Answer from these notes.\n\n{TOLD}\n\n{section}"), encode)
    sources = " ".join(passage.text for passage in layout.passages)
    assert TOLD in sources
    assert ("1958" in sources) == is_source
