"""Run both passes once at start-up, so that an engine that cannot give the signals never serves."""

import logging

from knowsvc.chat.draft import Draft
from knowsvc.chat.prompts import META_PROMPTS, meta_requests
from knowsvc.engines.base import ONE_TOKEN, Engine
from knowsvc.errors import EngineError, KnowsvcError
from knowsvc.signals import yes_or_no
from knowsvc.signals.logprobs import answer_signals
from knowsvc.signals.tokens import TOP_LOGPROBS

logger = logging.getLogger(__name__)

_QUESTION = "What is the capital of France?"


async def check_engine(engine: Engine) -> None:
    if engine.model.no_states:
        logger.warning(engine.model.no_states)
    request = {"messages": [{"role": "user", "content": _QUESTION}], **ONE_TOKEN}
    try:
        completion = await engine.complete({**request, "logprobs": True, "top_logprobs": TOP_LOGPROBS})
        await yes_or_no.ask(engine, meta_requests(request, META_PROMPTS["en"]))
    except KnowsvcError as error:
        raise EngineError(f"The engine cannot give the logprobs that a verdict needs: {error}") from error
    if "max_tail_mass" not in answer_signals(Draft.of(completion["choices"][0]).tokens, _QUESTION):
        raise EngineError(f"The engine does not return the top {TOP_LOGPROBS} logprobs that a verdict needs")
