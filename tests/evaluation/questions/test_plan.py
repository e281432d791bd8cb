import csv
import json

import pytest

from knowsvc.evaluation.asking.asker import question_key
from knowsvc.evaluation.questions import Question, load_questions
from knowsvc.evaluation.questions.plan import Plan
from knowsvc.review.records import REQUEST_PARTS

SYSTEM, USER = {"role": "system", "content": "Be brief."}, {"role": "user", "content": "Q?"}


@pytest.mark.parametrize(
    ("question", "prompt", "limit"),
    [
        (Question("Q?"), "Q?", 32),
        (Question("Q?", context="C.", task="grounded"), "C.\n\nQ?", 48),
        (Question("Q?", choices=("x", "y"), task="choice"), "Q?\n\nA. x\nB. y", 32),
        (Question("Q? A) x B) y", choices=("x", "y"), task="choice"), "Q? A) x B) y", 32),
        (Question("Q?", choices=("x",) * 27, task="choice"), "Q?\n" + "\n- x" * 27, 32),
        (Question("Q?", task="reasoning"), "Q?", 256),
        (Question("Q?", task="chat"), "Q?", 40),
    ],
)
def test_each_task_has_its_prompt_and_its_limit(question, prompt, limit):
    assert Plan().request(question) == {"messages": [{"role": "user", "content": prompt}], "max_tokens": limit}
    assert Plan(max_tokens=5).request(question)["max_tokens"] == 5


def test_tools_and_a_format_are_sent():
    tool, shape = {"type": "function", "function": {"name": "f"}}, {"type": "json_object"}
    request = Plan().request(Question("Q?", task="fields", tools=(tool,), response_format=shape))
    assert request == {"messages": [USER], "max_tokens": 256, "tools": [tool], "response_format": shape}


def test_a_context_reaches_a_chat_once():
    assert Plan(instruction="Go.").messages(Question("Q?", messages=(SYSTEM, USER), context="C.")) == [
        SYSTEM,
        {"role": "user", "content": "C.\n\nQ?\n\nGo."},
    ]
    assert Plan().messages(Question("Q?", messages=(SYSTEM, USER), context="Be brief.")) == [SYSTEM, USER]


@pytest.mark.parametrize("suffix", ["jsonl", "csv"])
def test_every_part_of_a_request_goes_from_a_file_to_the_request_and_the_key(tmp_path, suffix):
    parts = {
        "documents": [{"text": "The fee is 5 euros."}],
        "tools": [{"type": "function", "function": {"name": "pay"}}],
        "tool_choice": {"type": "function", "function": {"name": "pay"}},
        "response_format": {"type": "json_object"},
        "structured_outputs": {"choice": ["low", "high"]},
        "chat_template_kwargs": {"enable_thinking": True, "budget": 0.5},
    }
    assert parts.keys() >= set(REQUEST_PARTS)
    rows = [{"question": "Why?", "answers": ["low"], name: part} for name, part in parts.items()]
    with (path := tmp_path / f"rows.{suffix}").open("w", newline="") as file:
        if suffix == "csv":
            table = csv.DictWriter(file, ["question", "answers", *parts])
            table.writeheader()
            for row in rows:
                table.writerow({name: json.dumps(cell) for name, cell in row.items()} | {"question": "Why?"})
        else:
            file.writelines(json.dumps(row) + "\n" for row in rows)

    questions = load_questions(str(path))
    for question, (name, part) in zip(questions, parts.items(), strict=True):
        request = Plan(max_tokens=9).request(question)
        assert request == {"messages": [{"role": "user", "content": "Why?"}], "max_tokens": 9, name: part}
    assert [question.task for question in questions] == ["grounded", None, None, "fields", "choice", None]
    assert len(set(map(question_key, [*questions, Question("Why?", ("low",))]))) == len(parts) + 1
    unthinking = Plan(no_thinking=True).request(questions[-1])["chat_template_kwargs"]
    assert unthinking == {"enable_thinking": False, "thinking": False, "budget": 0.5}


def test_a_column_of_other_documents_is_not_sent(tmp_path):
    (path := tmp_path / "rows.csv").write_text("question,answer,documents\nWhy?,So,\"['a.pdf']\"\nHow?,So,[1] Smith\n")
    assert [question.documents for question in load_questions(str(path))] == [(), ()]
