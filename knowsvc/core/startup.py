"""Run both passes once at start-up, so that an engine that cannot give the signals never serves."""

import logging
import math
import re
from dataclasses import replace

import numpy as np

from knowsvc.chat.draft import Draft, token_text
from knowsvc.chat.prompts import META_PROMPTS, meta_requests
from knowsvc.engines.base import ONE_TOKEN, TOP_LOGPROBS, Engine
from knowsvc.errors import EngineError, KnowsvcError
from knowsvc.protocol import Json
from knowsvc.signals import yes_or_no

logger = logging.getLogger(__name__)

QUESTION: Json = {"messages": [{"role": "user", "content": "What is the capital of France?"}]}
META_FORMS = meta_requests(QUESTION, META_PROMPTS["en"])
# Such as <think>, <|channel|> and [THINK].
_MARKER = re.compile(r"<[^<>\s]+>|\[[^\[\]\s]+\]")
# That leaves Yes and No too little for a signal.
_SURE = 0.9
_NO_META = "The model cannot be made to answer without thinking first, so its verdicts have no meta pass and no check."


async def check_engine(engine: Engine) -> None:
    try:
        draft = await check_thinking(engine)
        await yes_or_no.ask(engine, META_FORMS, QUESTION)
    except KnowsvcError as error:
        raise EngineError(f"The engine cannot give the logprobs that a verdict needs: {error}") from error
    if not len(draft.best_logprobs) or np.isnan(draft.best_logprobs).any():
        raise EngineError("The engine does not return the top logprobs that a verdict needs")
    for warning in filter(None, (engine.model.no_states, engine.model.no_meta)):
        logger.warning(warning)


async def check_thinking(engine: Engine) -> Draft:
    """The meta pass's one token. If that begins a thought it is noise, and the engine's model is marked so."""
    template = engine.model.template
    asking = template.without_thought(META_FORMS[0], QUESTION)
    completion = await engine.complete(asking | ONE_TOKEN | {"logprobs": True, "top_logprobs": TOP_LOGPROBS})
    draft = Draft.of(completion["choices"][0])
    if template.opens_thought(asking) or (draft.cut_off and any(map(_is_a_sure_marker, draft.entries))):
        engine.model = replace(engine.model, no_meta=_NO_META)
    return draft


def _is_a_sure_marker(entry: Json) -> bool:
    """An engine may give a special token no text of its own, but it names the alternatives."""
    likely = (top for top in entry.get("top_logprobs") or () if (top.get("logprob") or 0) > math.log(_SURE))
    return any(_MARKER.fullmatch(token_text(top) or top.get("token", "")) for top in likely)
