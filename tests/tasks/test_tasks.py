import pytest

from knowsvc.tasks import TASKS, Prompt, detect

TOLD = "Parcels arrive within 4 days. Sale items cannot be returned, and gift cards last for two years."


def said(role, content):
    return {"role": role, "content": content}


def asking(question, **options):
    return Prompt([said("user", question)], **options)


@pytest.mark.parametrize(
    ("question", "task"),
    [
        ("Who wrote Emma?", "recall"),
        ("Who won the 2018 World Cup, 4-2?", "recall"),
        ("How many people died on 9/11 in 2001?", "recall"),
        ("How many times did Apollo 11 orbit the Moon in 1969?", "recall"),
        ("Who was president from 1993 - 2001?", "recall"),
        ("How many seconds are in 3 hours?", "reasoning"),
        ("What is C++ 11?", "recall"),
        ("What is 2 + 2?", "reasoning"),
        ("what's 17-9", "reasoning"),
        ("What is twelve times seven?", "reasoning"),
        ("What is 15% of 80?", "reasoning"),
        ("Solve 3x = 12.", "reasoning"),
        ("Ida has 12 pears. She gives five to Bo. How many does she have?", "reasoning"),
        ("Ana tiene 12 peras y regala 5. ¿Cuántas le quedan?", "reasoning"),
        (f"{TOLD}\n\nHow long do gift cards last?", "grounded"),
        (f"Context: {TOLD}\n\nWhat is 2 + 2?", "grounded"),
        (f"{TOLD}\n\nWhat lasts longest?\nA. Parcels\nB. Gift cards", "choice"),
    ],
)
def test_the_task_is_detected(question, task):
    assert detect(asking(question)).name == task


def test_a_grammar_gives_the_options():
    prompt = asking("Is it spam?", choices=["spam", "ham"])
    assert (detect(prompt).name, prompt.options) == ("choice", ("spam", "ham"))


def test_labels_may_stand_in_the_system_message():
    prompt = Prompt([said("system", "Classify each ticket as one of: billing, login."), said("user", "I can't pay")])
    assert prompt.options == ("billing", "login")


def test_passages_count_wherever_they_stand():
    messages = [
        said("system", f"You are a helpful assistant.\n\n{TOLD}"),
        said("user", [{"type": "text", "text": "Here is the note:"}, {"type": "text", "text": "Open daily."}]),
        said("assistant", TOLD),
        said("user", "Is there a fee?"),
        said("assistant", None),
        said("tool", '{"fee": 0}'),
    ]
    prompt = Prompt(messages, [{"title": "Hours", "text": "Closed in May."}])
    assert prompt.question == "Is there a fee?"
    assert [(each.message, each.document, each.start, each.text) for each in prompt.passages] == [
        (0, None, 30, TOLD),
        (1, None, 18, "Open daily."),
        (5, None, 0, '{"fee": 0}'),
        (None, 0, 0, "Closed in May."),
    ]


def test_a_last_turn_that_is_all_passage_asks_what_the_one_before_did():
    prompt = Prompt([said("user", "Is there a fee?"), said("assistant", "Where?"), said("user", f"Context: {TOLD}")])
    assert prompt.question == "Is there a fee?"


@pytest.mark.parametrize(
    ("task", "question", "answer", "result"),
    [
        ("choice", "Which?\nA. red\nB. blue", "The answer is B. Skies are like that.", "B"),
        ("choice", "Which?\nA. red\nB. blue", "Sure! Green.", None),
        ("reasoning", "What is 3 * 4 + 1?", "3 * 4 = 12. So the answer is 13.", "13"),
        ("reasoning", "What is 1 / 0?", "That is undefined.", None),
        ("recall", "Where?", "It is Oslo.", None),
    ],
)
def test_a_choice_and_a_sum_have_a_result(task, question, answer, result):
    span = TASKS[task].result_span(asking(question), answer)
    assert (span and answer[slice(*span)]) == result
