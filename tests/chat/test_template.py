"""How each family's template is made to answer at once, judged by the prompts that the local engine reads."""

from contextlib import asynccontextmanager, closing
from dataclasses import replace
from datetime import datetime

import pytest
from transformers.utils import chat_template_utils

from knowsvc.chat.prompts import META_PROMPTS
from knowsvc.chat.template import ChatTemplate
from knowsvc.core.service import Service
from knowsvc.engines.describe import describe, template_of
from knowsvc.engines.local import engine as local
from knowsvc.errors import RequestError
from knowsvc.settings import Settings
from tests.support import chat, templates
from tests.support.chat import KNOWN, request, user
from tests.support.scripted import ScriptedEngine
from tests.support.tiny import TEMPLATE, tiny_model, tiny_tokenizer

OFF = {"chat_template_kwargs": {"enable_thinking": False}}
ASKED_TO_THINK = {"question": [{"role": "system", "content": "/think"}, *user(KNOWN)]}
THINKERS = ["SWITCHED", "OPENS_UNLESS_OFF", "ALWAYS_OPENS", "MODE_IN_HEADER"]


@asynccontextmanager
async def serving(folder, template, monkeypatch):
    """The service, and the text of each prompt that its engine is given after the start."""
    settings, prompts, encode = Settings(model=tiny_model(folder, template=template)), [], local.encode_chat

    def noting(tokenizer, *arguments):
        prompts.append(tokenizer.decode(tokens := encode(tokenizer, *arguments)))
        return tokens

    with closing(local.LocalEngine(settings)) as engine:
        await (service := Service(engine, settings)).start()
        monkeypatch.setattr(local, "encode_chat", noting)
        yield service, prompts


async def knowledge(service, **fields):
    return (await chat.complete(service, request(max_tokens=2, **fields)))["choices"][0]["knowledge"]


@pytest.mark.parametrize("family", THINKERS)
async def test_the_meta_pass_shares_the_prompt_and_follows_one_closed_thought(tmp_path, monkeypatch, family):
    async with serving(tmp_path, getattr(templates, family), monkeypatch) as (service, prompts):
        for fields in ({}, OFF, {"reasoning_effort": "none"}, {"reasoning_effort": "high"}, ASKED_TO_THINK | OFF):
            prompts.clear()
            await knowledge(service, **fields)
            (meta,) = {each for each in prompts if META_PROMPTS["en"] in each}
            (direct,) = set(prompts) - {meta}
            assert meta.partition(KNOWN)[0] == direct.partition(KNOWN)[0]
            assert meta.rpartition("assistant")[2].split() == ["<think>", "</think>"]

        await chat.score(service, request(), "Paris")
        assert any(each.rpartition("assistant")[2].split() == ["<think>", "</think>", "Paris"] for each in prompts)


@pytest.mark.parametrize(
    ("defaults", "fields", "opens"),
    [
        ({}, {}, True),
        ({}, OFF, False),
        ({}, {"reasoning_effort": "none"}, False),
        ({"enable_thinking": False}, {}, False),
        ({"enable_thinking": False}, {"reasoning_effort": "low"}, True),
    ],
)
def test_an_answer_waits_for_the_end_of_a_thought_only_if_the_prompt_began_one(defaults, fields, opens):
    switched, always = (
        replace(template_of(tiny_tokenizer(each)), defaults=defaults)
        for each in (templates.OPENS_UNLESS_OFF, templates.ALWAYS_OPENS)
    )
    assert (switched.opens_thought(request(**fields)), always.opens_thought(request(**fields))) == (opens, True)


async def test_a_thought_that_cannot_be_closed_leaves_verdicts_without_a_meta_pass(tmp_path, monkeypatch, caplog):
    async with serving(tmp_path, templates.DROPS_THOUGHTS, monkeypatch) as (service, prompts):
        assert "no meta pass" in caplog.text
        scored = await chat.score(service, request(), "Paris")
        assert scored.confidence is not None and "meta_yes" not in scored.signals
        assert not any(META_PROMPTS["en"] in each for each in prompts)
        with pytest.raises(RequestError, match="Deciding early needs the meta pass"):
            await knowledge(service, abstention={"decide": "early"})


@pytest.mark.parametrize(
    ("first", "logprob", "thinks"),
    [("<think>", -0.01, True), ("<|channel|>", 0.0, True), ("<think>", -0.5, False), ("Paris", -0.01, False)],
)
async def test_a_model_that_begins_a_thought_by_itself_is_found_at_the_start(first, logprob, thinks):
    (engine := ScriptedEngine()).say({"content": first}, finish_reason="length")
    engine.logprob = logprob
    await (service := Service(engine, Settings())).start()
    engine.say({"content": "Paris"})
    assert ("meta_yes" not in (await knowledge(service))["signals"]) == thinks


def test_a_template_gets_only_the_options_that_it_takes():
    asked = {"messages": user(KNOWN)}
    assert template_of(tiny_tokenizer(TEMPLATE)).without_thought(asked, asked) == asked
    unknown = ChatTemplate()
    assert unknown.without_thought(asked, asked)["chat_template_kwargs"]["enable_thinking"] is False
    assert replace(unknown, takes_options=False).accepted(unknown.without_thought(asked, asked)) == asked


def test_a_template_that_prints_the_date_is_the_same_model_every_day(tmp_path, monkeypatch):
    folder, days = tiny_model(tmp_path, template=templates.MODE_IN_HEADER), []
    for day in (1, 2):
        clock = type("Clock", (), {"now": lambda day=day: datetime(2030, 1, day)})
        monkeypatch.setattr(chat_template_utils, "datetime", clock)
        model = describe(folder, tiny_tokenizer(templates.MODE_IN_HEADER), names=(), quantization=None, dtype="")
        days.append((model.identity, model.template.render(user(KNOWN), {})))
    assert days[0][0] == days[1][0] and days[0][1] != days[1][1]
