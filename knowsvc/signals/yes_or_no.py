"""A pass of one token, which reads how likely the model is to say Yes, and to say No."""

import logging
import math
from collections.abc import Iterable, Sequence
from weakref import WeakKeyDictionary

from knowsvc.chat.draft import is_logprob
from knowsvc.chat.prompts import NO_WORDS, YES_WORDS
from knowsvc.engines.base import Engine, Tokenizer
from knowsvc.errors import EngineError, KnowsvcError, PromptTooLongError, RequestError
from knowsvc.protocol import Json
from knowsvc.signals.base import PassResult, Signals

logger = logging.getLogger(__name__)

YesAndNo = tuple[frozenset[int], frozenset[int]]
_known: WeakKeyDictionary[Tokenizer, YesAndNo] = WeakKeyDictionary()


async def run(engine: Engine, forms: Sequence[Json], callers: Json) -> PassResult:
    """The two logprobs, or why there are none. A failure here never costs the caller the answer."""
    try:
        return await ask(engine, forms, callers)
    except PromptTooLongError:
        return PassResult(failure="meta_prompt_too_long")
    except KnowsvcError as error:
        if not isinstance(error, RequestError):
            logger.error("A pass that asks for Yes or No failed: %s", error.for_logs())
        return PassResult(failure="meta_pass_failed")
    except Exception:
        logger.exception("A pass that asks for Yes or No failed")
        return PassResult(failure="meta_pass_failed")


async def ask(engine: Engine, forms: Sequence[Json], callers: Json) -> PassResult:
    """`forms` are ways to ask one thing about the caller's request. The first that the template accepts is used."""
    groups = yes_and_no(engine.model.tokenizer)
    if not all(groups):
        raise EngineError(f"{engine.model.identity.name} has no single token for Yes, or none for No")
    try:
        (yes, no), states = await engine.score_next(engine.model.template.without_thought(forms[0], callers), groups)
    except RequestError:
        if not forms[1:]:
            raise
        return await ask(engine, forms[1:], callers)
    if not (is_logprob(yes) and is_logprob(no)) or math.exp(yes) + math.exp(no) > 1.01:
        raise EngineError(f"The engine gave the logprobs {yes} and {no} for Yes and No")
    return PassResult([yes, no], states)


def signals(prefix: str, yes: float, no: float) -> Signals:
    return leaning(prefix, yes - no) | {f"{prefix}_mass": min(1.0, math.exp(yes) + math.exp(no))}


def leaning(prefix: str, log_odds: float) -> Signals:
    return {f"{prefix}_yes": (1 + math.tanh(log_odds / 2)) / 2, f"{prefix}_log_odds": log_odds}


def yes_and_no(tokenizer: Tokenizer) -> YesAndNo:
    if tokenizer not in _known:
        yes, no = (token_ids(tokenizer, words) for words in (YES_WORDS, NO_WORDS))
        _known[tokenizer] = yes - no, no - yes
    return _known[tokenizer]


def token_ids(tokenizer: Tokenizer, words: Iterable[str]) -> frozenset[int]:
    """The ids of the words' one-token spellings. A first piece, as the Y of YES, would start other words too."""
    spellings = {space + case for w in words for case in (w, w.capitalize(), w.upper()) for space in ("", " ")}
    encodings = (tokenizer.encode(spelling, add_special_tokens=False) for spelling in spellings)
    return frozenset(ids[0] for ids in encodings if len(ids) == 1)
