"""From what a file says of a logged reply, to a grade for each of its claims, and on to the fit."""

import json
from contextlib import closing

import pytest

from knowsvc.engines.local.engine import LocalEngine
from knowsvc.entrypoints.connecting import in_process
from knowsvc.evaluation.asking.asker import Asker
from knowsvc.evaluation.calibrating import fitting
from knowsvc.evaluation.grading.graders import BY_KIND
from knowsvc.evaluation.questions import load_questions
from knowsvc.evaluation.questions.plan import Plan
from knowsvc.settings import Settings
from tests.support.encoders import ScriptedEncoders
from tests.support.rows import MODEL

CLAIMS = ["Lima is in Peru.", "It has 9 moons.", "It lies on the coast."]
PROSE = {"question": "Where is Lima?", "response": " ".join(CLAIMS)}
ORDER = {"question": "Order 3 lamps", "response": '{"item": "lamp", "count": 8}'}
ORDER |= {"response_format": {"type": "json_object"}}


def marked(response, wrong):
    start = response.index(wrong)
    return {
        "response": response,
        "correct": False,
        "sentences": [{"start": start, "end": start + len(wrong), "correct": False}],
    }


@pytest.fixture
async def rows_of(tiny, tmp_path):
    async def asked(*lines):
        (tmp_path / "logs.jsonl").write_text("\n".join(map(json.dumps, lines)))
        questions = load_questions(str(tmp_path / "logs.jsonl"))
        return [await asker.ask(question, str(at), "base") for at, question in enumerate(questions)]

    with closing(LocalEngine(Settings(model=tiny))) as engine:
        async with in_process(engine, Settings(model=tiny)) as (client, service):
            ScriptedEncoders(reader=None).serve(service)
            asker = Asker(client, Plan(states=True), BY_KIND)
            yield asked


def grades(row):
    return [claim.correct for claim in row.claims]


async def test_each_claim_gets_the_grade_that_its_row_tells(rows_of):
    cases = [
        (PROSE | {"correct": True}, [True, True, True]),
        (PROSE | marked(PROSE["response"], "9 moons"), [True, False, True]),
        (PROSE | marked(f"\n\n  {PROSE['response']}", "It has"), [True, False, True]),
        (PROSE | {"answers": ["Chile"]}, [False, False, False]),
        (PROSE | {"answers": ["Peru"], "context": "Lima is in Peru."}, [True, None, None]),
        (ORDER | {"correct": False, "wrong": "/count"}, [True, False]),
        (ORDER | {"fields": {"item": "desk", "count": 8}}, [False, True]),
    ]
    for line, expected in cases:
        (row,) = await rows_of(line)
        assert grades(row) == expected, line


@pytest.mark.parametrize(
    "others", [{}, {"sentences": "Three of them"}, {"sentences": 3}, {"wrong": "the moons"}], ids=str
)
async def test_without_marks_only_the_weakest_claim_of_a_wrong_reply_is_blamed(rows_of, others):
    (row,) = await rows_of(PROSE | {"correct": False} | others)
    weakest = min(claim.confidence for claim in row.claims)
    assert grades(row) == [False if claim.confidence == weakest else None for claim in row.claims]


async def test_a_fit_learns_from_marks_which_claim_is_wrong(rows_of):
    """Every reply is wrong, so only the marks can teach that the claim with a number is the wrong one."""
    lines = []
    for number in range(30):
        claims = [CLAIMS[0], CLAIMS[2]]
        claims.insert(number % 3, CLAIMS[1])
        lines.append({"question": f"Tell me of town {'x' * number}"} | marked(" ".join(claims), CLAIMS[1]))
    calibration, rows = fitting.fit(await rows_of(*lines), MODEL, "own")
    head = calibration.heads["after"]
    assert head.rows == 90
    assert all((head.confidence(claim.signals) > 0.5) == claim.correct for row in rows for claim in row.claims)
