"""Try a model on its engine, and say what works, and what to do about the rest. `knowsvc doctor` prints this."""

import math
from collections.abc import Awaitable, Callable
from typing import Literal, get_args

from pydantic import BaseModel

from knowsvc.calibration.heads import OUTDATED, Calibration
from knowsvc.chat.draft import Draft, alternatives
from knowsvc.chat.prompts import shown_tools
from knowsvc.core.startup import META_FORMS, QUESTION, check_thinking
from knowsvc.engines.base import ONE_TOKEN, TOP_LOGPROBS, Engine
from knowsvc.errors import KnowsvcError, RequestError
from knowsvc.protocol import TaskName
from knowsvc.signals import yes_or_no
from knowsvc.tasks import TASKS

Status = Literal["works", "limited", "fails"]
_Result = tuple[Status, str]

_TOOL = {"type": "function", "function": {"name": "look_up", "parameters": {"type": "object", "properties": {}}}}
_LEAST_MASS = 0.1
# A pass then repeats about as many tokens as it adds.
_LARGEST_PREFIX_UNIT = 64
# Batching moves logprobs by less than this factor, even in half precision. Halving the temperature doubles them.
_MOST_SCALING = 1.4


class Finding(BaseModel):
    """What one check found. With `limited`, verdicts are given, but are worse or cost more."""

    check: str
    status: Status
    detail: str


async def diagnose(engine: Engine, calibration: Calibration | None) -> list[Finding]:
    findings = []
    for name, check in _CHECKS.items():
        try:
            status, detail = await check(engine)
        except KnowsvcError as error:
            status, detail = "fails", f"{str(error).rstrip('.')}."
        findings.append(Finding(check=name, status=status, detail=detail))
    status, detail = _calibration(calibration)
    return [*findings, Finding(check="calibration", status=status, detail=detail)]


async def _template(engine: Engine) -> _Result:
    plain, lacks = await engine.count_prompt(QUESTION), []
    others = {
        "system messages": {"messages": [{"role": "system", "content": "Be brief."}, *QUESTION["messages"]]},
        "tools": QUESTION | shown_tools({"tools": [_TOOL]}),
    }
    for name, request in others.items():
        try:
            lacks += [name] * (await engine.count_prompt(request) == plain)
        except RequestError:
            lacks.append(name)
    if lacks:
        advice = "If your requests have those, serve a model or a --chat-template that takes them."
        return "limited", f"The model is shown no {' and no '.join(lacks)}. {advice}"
    return "works", "The model is shown system messages and tools."


async def _thinking(engine: Engine) -> _Result:
    await check_thinking(engine)
    template = engine.model.template
    if engine.model.no_meta:
        advice = "Serve a variant that can turn thinking off, on a server that passes chat_template_kwargs on."
        return "limited", f"{engine.model.no_meta} {advice}"
    if template.reasons:
        return "works", "The model can think first. Only its answer is scored, and the meta pass has no thought."
    return "works", "The model answers the meta pass at once."


async def _yes_and_no(engine: Engine) -> _Result:
    if engine.model.no_meta:
        return "limited", "They are not read, since there is no meta pass."
    mass = sum(map(math.exp, (await yes_or_no.ask(engine, META_FORMS, QUESTION)).value))
    found = f"Asked whether it knows, the model puts {mass:.0%} of its probability on them."
    if mass < _LEAST_MASS:
        return "limited", f"{found} Send `meta: false`, or train the meta pass."
    return "works", found


async def _logprobs(engine: Engine) -> _Result:
    spreads = []
    for temperature in (1, 0.5):
        asked = QUESTION | ONE_TOKEN | {"temperature": temperature, "logprobs": True, "top_logprobs": TOP_LOGPROBS}
        tokens = Draft.of((await engine.complete(asked))["choices"][0]).tokens
        top = [each["logprob"] for token in tokens[:1] for each in alternatives(token)]
        if len(top) < TOP_LOGPROBS:
            return "fails", f"A verdict needs the top {TOP_LOGPROBS} of each token. Use a server that gives them."
        spreads.append(max(top) - min(top))
    if spreads[1] > _MOST_SCALING * spreads[0]:
        advice = "Have the server return raw logprobs, or calibrate with your application's --temperature."
        return "limited", f"They are scaled by the temperature, which makes a low one look sure. {advice}"
    return "works", f"Each token has its top {TOP_LOGPROBS}, and the temperature does not change them."


async def _shared_prefix(engine: Engine) -> _Result:
    template, (question,) = engine.model.template, QUESTION["messages"]
    if engine.model.no_meta:
        return "works", "There is no second pass to share it with."
    if engine.model.caches_prefixes is False:
        return "limited", "The engine reads each prompt twice. On vLLM, turn prefix caching on, or send `meta: false`."
    meta = template.without_thought(META_FORMS[0], QUESTION)
    direct, asking = (
        template.render(each["messages"], template.variables(each), continues="continue_final_message" in each)
        for each in (QUESTION, meta)
    )
    if not asking.startswith(direct.partition(question["content"])[0]):
        return "limited", "Turning thinking off changes the prompt's start. Turn it off in your requests too."
    if engine.model.caches_prefixes is None:
        return "limited", "The upstream does not tell whether it caches prompts. If it does not, send `meta: false`."
    if (unit := engine.model.prefix_unit) > _LARGEST_PREFIX_UNIT:
        advice = "On vLLM, set a smaller --block-size, or for a hybrid model --prefix-match-unit."
        return "limited", f"Prompts are shared in blocks of {unit} tokens, so a pass repeats up to {unit - 1}. {advice}"
    return "works", "The meta pass reuses the answer's cached prompt."


async def _states(engine: Engine) -> _Result:
    if engine.model.no_states:
        loss = "Verdicts do without them, which costs most on `recall` and `choice`: docs/results.md has both AUROCs."
        return "limited", f"{engine.model.no_states} {loss}"
    return "works", f"Hidden states are read after the layers {', '.join(map(str, engine.model.state_depths))}."


async def _adapters(engine: Engine) -> _Result:
    if engine.model.no_meta or engine.model.no_states:
        return "limited", "A meta adapter reads the meta pass's hidden states, so none can be trained or swapped in."
    return "works", "A trained meta adapter can be swapped in."


def _calibration(calibration: Calibration | None) -> _Result:
    heads = calibration.heads.values() if calibration else ()
    every = [task for task in get_args(TaskName) if task in TASKS]
    free_text = [task for task in every if not TASKS[task].has_leaves]
    fitted = {task for head in heads if head.calibrates for task in head.tasks or free_text}
    if not (calibration and fitted):
        return "limited", "There is none, so confidences are rough. Let the server fit one, or run `knowsvc calibrate`."
    found = f"It covers {', '.join(task for task in every if task in fitted)}."
    if calibration.needs_word_rules:
        return "limited", f"{found} {OUTDATED}."
    if lacking := [task for task in every if task not in fitted]:
        return "limited", f"{found} For {', '.join(lacking)}, run `knowsvc calibrate` on your own questions."
    return "works", found


_CHECKS: dict[str, Callable[[Engine], Awaitable[_Result]]] = {
    "template": _template,
    "thinking": _thinking,
    "Yes and No": _yes_and_no,
    "logprobs": _logprobs,
    "shared prefix": _shared_prefix,
    "states": _states,
    "adapters": _adapters,
}
