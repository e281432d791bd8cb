"""Run both passes once at start-up, so that an engine that cannot give the signals never serves."""

from knowsvc.chat.draft import Draft
from knowsvc.chat.states import RAW
from knowsvc.engines.base import Engine
from knowsvc.errors import EngineError, KnowsvcError
from knowsvc.signals.logprobs import TOP_LOGPROBS, answer_signals
from knowsvc.signals.meta import MetaPass

_QUESTION = "What is the capital of France?"


async def check_engine(engine: Engine, meta_pass: MetaPass) -> None:
    request = {"messages": [{"role": "user", "content": _QUESTION}], "max_tokens": 1, "temperature": 0}
    try:
        completion = await engine.with_readout(RAW).complete(
            {**request, "logprobs": True, "top_logprobs": TOP_LOGPROBS}
        )
        await meta_pass.score(request, "en")
    except KnowsvcError as error:
        raise EngineError(f"The engine cannot give the logprobs that a verdict needs: {error}") from error
    draft = Draft.of(completion["choices"][0])
    if "max_tail_mass" not in answer_signals(draft.tokens(), _QUESTION):
        raise EngineError(f"The engine does not return the top {TOP_LOGPROBS} logprobs that a verdict needs")
    if engine.model.has_states and draft.states is None:
        raise EngineError("The engine does not return the hidden state that it offers")
