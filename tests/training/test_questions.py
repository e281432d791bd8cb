from contextlib import closing

import pytest

from knowsvc.engines.local.engine import LocalEngine
from knowsvc.entrypoints.connecting import in_process
from knowsvc.evaluation.asking.asker import Asker
from knowsvc.evaluation.grading.graders import BY_ALIAS
from knowsvc.evaluation.questions import Question
from knowsvc.evaluation.questions.plan import Plan
from knowsvc.settings import Settings
from knowsvc.training.data import Grading
from knowsvc.training.model import BatchPasses, TokenizedQuestions
from knowsvc.training.model.passes import Prompter
from tests.support import servers
from tests.support.tiny import TEMPLATE, tiny_tokenizer


async def test_a_batch_is_graded_as_the_server_does_though_it_stops_at_the_answer():
    questions = [
        Question("Tell me about the capital of France.", ("Paris",)),
        Question("Tell me about the capital of France.", ("Lyon",)),
        Question("Who founded Quillhaven?"),
        Question("What is the capital of Italy?", ("Rome",)),
    ]
    settings, plan, tokens = Settings(model=servers.SMALL_MODEL), Plan(max_tokens=16), []
    with closing(LocalEngine(settings)) as engine:
        async with in_process(engine, settings) as (client, _):
            rows = [await Asker(client, plan, BY_ALIAS).ask(question, "", "base") for question in questions]
        passes = BatchPasses(engine, plan)

        class Watched:
            async def both(self, direct, meta):
                answers, signals = await passes.both(direct, meta)
                tokens.extend(map(len, answers))
                return answers, signals

        outcome = await TokenizedQuestions(passes, questions, Grading(BY_ALIAS), 512).score(Watched(), range(4))
    assert outcome.correct.tolist() == [row.correct for row in rows] == [True, False, False, True]
    assert outcome.meta_yes == pytest.approx([row.signals["meta_yes"] for row in rows], abs=1e-4)
    assert len(tokens) == 3 and tokens[0] < tokens[1] == 16


def test_every_prompt_of_a_trainer_shows_the_requests_documents_tools_and_variables():
    header = "{{ documents[0].text }} {{ tools[0].function.name }} {{ tone }}"
    prompter = Prompter(tiny_tokenizer(header + TEMPLATE), Plan())
    question = Question(
        "Why?",
        documents=({"text": "Because."},),
        tools=({"type": "function", "function": {"name": "pay"}},),
        chat_template_kwargs={"tone": "dry"},
    )
    for tokens in (*prompter.prompts(question), prompter.follow_up(question, "So.", "Sure?")):
        assert prompter.decode(tokens).startswith("Because. pay dry")
