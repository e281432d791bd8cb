import pytest

from knowsvc.evaluation.plan import Plan
from knowsvc.evaluation.questions import Question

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
