"""Hold a reply to a JSON schema, a list of choices or a tool's parameters, with llguidance."""

import json
from collections.abc import Collection
from functools import cached_property
from typing import Any

import numpy as np
import torch
from llguidance import LLMatcher, LLTokenizer, grammar_from
from llguidance.hf import from_tokenizer

from knowsvc.engines.local.options import Options
from knowsvc.engines.local.tools import calls_schema
from knowsvc.errors import RequestError


class Grammar:
    """One choice's way through a grammar."""

    def __init__(self, matcher: LLMatcher) -> None:
        self._matcher = matcher

    def copy(self) -> "Grammar":
        return Grammar(self._matcher.deep_copy())

    def masked(self, logprobs: torch.Tensor) -> torch.Tensor:
        """The logprobs among the tokens that may come next. vLLM reports those too."""
        allowed = np.frombuffer(self._matcher.compute_logit_bias(), np.uint8)[: len(logprobs)] > 0
        return logprobs.where(torch.from_numpy(allowed), -torch.inf).log_softmax(-1)

    def advance(self, token: int) -> None:
        self._matcher.consume_token(token)

    @property
    def error(self) -> RequestError | None:
        """llguidance refuses a grammar that it cannot read, and gives up on one that takes too much work."""
        if not self._matcher.is_error():
            return None
        return RequestError(f"The local engine cannot follow this grammar: {self._matcher.get_error().splitlines()[0]}")


class Grammars:
    """The compiler of one model's grammars."""

    def __init__(self, tokenizer: Any, vocabulary_size: int, end_tokens: Collection[int]) -> None:
        self._tokenizer, self._vocabulary_size, self._end_tokens = tokenizer, vocabulary_size, sorted(end_tokens)

    def compile(self, options: Options) -> Grammar:
        """This can take a second, so it belongs in a thread."""
        grammar = Grammar(LLMatcher(self._vocabulary, _source(options), log_level=0))
        if error := grammar.error:
            raise error
        return grammar

    @cached_property
    def _vocabulary(self) -> LLTokenizer:
        return from_tokenizer(self._tokenizer, max(self._vocabulary_size, len(self._tokenizer)), self._end_tokens)


def _source(options: Options) -> str:
    if options.structured_outputs.choice and not options.must_call:
        return grammar_from("choice", json.dumps(options.structured_outputs.choice))
    schema = calls_schema(options) if options.must_call else options.json_schema
    # A keyword that llguidance lacks is left to the verdict, which checks the answer against the whole schema.
    return LLMatcher.grammar_from_json_schema(json.dumps(schema), overrides={"lenient": True, "coerce_one_of": True})
