"""The meta pass: ask the model whether it knows, without showing it the answer."""

import copy
import logging
import math
from collections.abc import Iterable
from typing import Self

from knowsvc.chat.prompts import NO_WORDS, YES_WORDS, meta_requests
from knowsvc.engines.base import Engine, Tokenizer
from knowsvc.errors import EngineError, PromptTooLongError, RequestError
from knowsvc.protocol import Json, Language, Reason
from knowsvc.signals.logprobs import Signals, is_logprob, meta_signals

logger = logging.getLogger(__name__)


class MetaPass:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.yes, self.no = yes_and_no(engine.model.tokenizer)
        if not self.yes or not self.no:
            raise EngineError(f"{engine.model.identity.name} has no single token for Yes, or none for No")

    def on(self, engine: Engine) -> Self:
        """For another view of the same engine."""
        moved = copy.copy(self)
        moved._engine = engine
        return moved

    async def run(self, request: Json, language: Language) -> Signals | Reason:
        """Its signals, or why there are none. A failure here never costs the caller the answer."""
        try:
            return await self.score(request, language)
        except PromptTooLongError:
            return "meta_prompt_too_long"
        except RequestError:
            return "meta_pass_failed"
        except Exception:
            logger.exception("The meta pass failed")
            return "meta_pass_failed"

    async def score(self, request: Json, language: Language) -> Signals:
        *preferred, last = meta_requests(request, language)
        for form in preferred:
            try:
                return await self._score(form)
            except RequestError:
                continue
        return await self._score(last)

    async def _score(self, request: Json) -> Signals:
        (yes, no), _ = await self._engine.score_next(request, [self.yes, self.no])
        if not (is_logprob(yes) and is_logprob(no)) or math.exp(yes) + math.exp(no) > 1.01:
            raise EngineError(f"The engine gave the logprobs {yes} and {no} for Yes and No")
        return meta_signals(yes, no)


def yes_and_no(tokenizer: Tokenizer) -> tuple[frozenset[int], frozenset[int]]:
    yes, no = (token_ids(tokenizer, words) for words in (YES_WORDS, NO_WORDS))
    return yes - no, no - yes


def token_ids(tokenizer: Tokenizer, words: Iterable[str]) -> frozenset[int]:
    """The ids of the words' one-token spellings. A first piece, as the Y of YES, would start other words too."""
    spellings = {space + case for w in words for case in (w, w.capitalize(), w.upper()) for space in ("", " ")}
    encodings = (tokenizer.encode(spelling, add_special_tokens=False) for spelling in spellings)
    return frozenset(ids[0] for ids in encodings if len(ids) == 1)
