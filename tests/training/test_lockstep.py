"""The trainer's own copy of the model runs the same batches, whenever the requests arrive."""

import asyncio
import time

import pytest

from knowsvc.common.threads import SHORT, off_the_loop
from knowsvc.core import direct
from knowsvc.engines.local.runners import PackedRunner
from knowsvc.errors import KnowsvcError
from knowsvc.training.data import Grading, Plan, Question
from knowsvc.training.service import Evaluator, Session
from tests.support.tiny import tiny_model, tiny_tokenizer
from tests.support.training import delay_prompts
from trainer.rlmf.lessons import lessons

SUMS = [Question(f"What is {number} and {number**3}?", ("x",)) for number in range(12)]


@pytest.fixture
def steps(monkeypatch):
    """It fills with the tokens of each of the engine's steps, since on some CPUs two batches round alike."""
    seen, run = [], PackedRunner.__call__

    def noted(self, spans, check=None):
        seen.append([job.tokens[start:end] for job, start, end in spans])
        return run(self, spans, check)

    monkeypatch.setattr(PackedRunner, "__call__", noted)
    return seen


async def test_rows_and_lessons_do_not_depend_on_when_their_requests_arrive(tmp_path, monkeypatch, steps):
    tokenizer, long_word = tiny_tokenizer(), "word" * 25
    tokenizer.add_tokens([long_word])
    model = tiny_model(tmp_path / "model", tokenizer=tokenizer)
    logged = [Question("Why?", response=text, correct=True) for text in ("So it is.", long_word * (SHORT // 100 + 1))]
    too_long = Question("And why?", response="x" * 600, correct=False)
    questions, found = [*SUMS, *logged, too_long], []

    async def slowly(size, work, *arguments):
        def late():
            time.sleep(0.2 if size > SHORT else 0)
            return work(*arguments)

        return await off_the_loop(size, late)

    async with Session.open(None, model) as session:
        for seed in range(2):
            steps.clear()
            evaluator = Evaluator(session, Plan(4, belief_samples=2), Grading(), tmp_path / str(seed))
            async with session.member() as client:
                rows = await evaluator.ask(client, "Asking", questions)
            made = await lessons(evaluator, SUMS, evaluator.folder / "lessons.json", None, None)
            # The first step only finds out who answers.
            found.append((steps[1:], rows, made))
            delay_prompts(monkeypatch, seed)
            monkeypatch.setattr(direct, "off_the_loop", slowly)

    assert found[0] == found[1]
    assert [row.reason == "prompt_too_long" for row in rows] == [False] * 14 + [True]
    assert max(map(len, steps)) >= len(SUMS)


async def test_a_stop_among_the_questions_changes_no_batch_and_no_row(tiny, tmp_path, monkeypatch, steps):
    monkeypatch.setattr("knowsvc.training.service.evaluator.CONCURRENCY", 5)
    async with Session.open(None, tiny) as session, session.member() as client:
        evaluator = Evaluator(session, Plan(4), Grading(), tmp_path)
        whole = await evaluator.ask(client, "Asking", SUMS)
        all_steps = list(steps)

        (journal,) = (tmp_path / "rows").iterdir()
        journal.write_text("".join(journal.read_text().splitlines(keepends=True)[:7]))
        steps.clear()
        assert await evaluator.ask(client, "Asking", SUMS) == whole

    resumed_steps = steps[1:]
    assert 0 < len(resumed_steps) < len(all_steps) - 1
    assert resumed_steps == all_steps[-len(resumed_steps) :]


async def test_a_group_that_fails_or_runs_out_of_time_leaves_the_engine_free(tiny, tmp_path, monkeypatch):
    async with Session.open(None, tiny) as session, session.member() as client:
        evaluator = Evaluator(session, Plan(4), Grading(), tmp_path)
        with monkeypatch.context() as patched:
            patched.setattr(PackedRunner, "__call__", lambda *_: 1 / 0)
            with pytest.raises(KnowsvcError, match="The model failed"):
                await session.in_lockstep(evaluator.outcome(client, [question], 1) for question in SUMS)
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(0.1):
                await session.in_lockstep([evaluator.outcome(client, SUMS[:1], 1), asyncio.Event().wait()])
        assert len(await evaluator.ask(client, "Asking", SUMS)) == len(SUMS)
