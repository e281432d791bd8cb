"""The requests that are timed. Each has a passage and a question of its own.

The instruction and the single sentences come again, as an application's do.
"""

import random
import re
from collections.abc import Callable
from dataclasses import dataclass

from knowsvc.protocol import Json

_SUBJECTS = ("The museum", "The ferry", "The library", "The garden", "The workshop", "The cinema", "The market")
_FACTS = (
    "opens at {} in the morning on every working day of the summer",
    "charges {} euros for an adult and lets young children in for free",
    "has room for {} visitors and closes its doors when it is full",
    "refunds a ticket within {} days if the buyer still has the receipt",
    "lies {} minutes from the station by the bus that stops at the bridge",
    "keeps lost bags for {} weeks in the office beside the main entrance",
    "was rebuilt {} years ago after a storm had damaged the roof",
    "offers a tour of {} rooms to groups that book a guide in advance",
)
_INSTRUCTION = "Answer from this article alone"
_QUESTION = "What should a visitor know before going there"
WORDS = re.findall(r"\w+", " ".join((*_SUBJECTS, *_FACTS, _INSTRUCTION, _QUESTION)))
_TOKENS_IN_A_SENTENCE = 17
_FIELDS = {
    "place": {"enum": [subject.removeprefix("The ") for subject in _SUBJECTS]},
    "price": {"enum": list(range(2, 10))},
    "refunds": {"type": "boolean"},
    "advice": {"type": "string", "minLength": 60, "maxLength": 120},
}
_SCHEMA = {"type": "object", "properties": _FIELDS, "required": [*_FIELDS], "additionalProperties": False}
_CHAT = "/v1/chat/completions"
_STREAM = {"stream": True, "stream_options": {"include_usage": True}}


@dataclass(frozen=True)
class Ask:
    """What one request varies."""

    model: str
    prompt_tokens: int
    answer_tokens: int
    # None for stock vLLM.
    abstention: Json | None

    @property
    def is_judged(self) -> bool:
        return bool(self.abstention) and self.abstention["mode"] != "off"

    def messages(self) -> list[Json]:
        article = _sentences(self.prompt_tokens)
        question = f"{_QUESTION} with ticket {random.randrange(10**6)}?"
        return [{"role": "user", "content": f"{_INSTRUCTION}.\n\n<article>\n{article}\n</article>\n\n{question}"}]

    def body(self, **fields: object) -> Json:
        return {"model": self.model, **({"abstention": self.abstention} if self.abstention else {}), **fields}


def _sentences(tokens: int) -> str:
    facts = random.choices(_FACTS, k=max(1, tokens // _TOKENS_IN_A_SENTENCE))
    return " ".join(f"{random.choice(_SUBJECTS)} {fact.format(random.randint(2, 9))}." for fact in facts)


def _chat(ask: Ask, **fields: object) -> tuple[str, Json]:
    return _CHAT, ask.body(messages=ask.messages(), max_tokens=ask.answer_tokens, ignore_eos=True) | fields


def _responses(ask: Ask, **fields: object) -> tuple[str, Json]:
    return "/v1/responses", ask.body(input=ask.messages(), max_output_tokens=ask.answer_tokens, store=False, **fields)


def _messages(ask: Ask, **fields: object) -> tuple[str, Json]:
    return "/v1/messages", ask.body(messages=ask.messages(), max_tokens=ask.answer_tokens, **fields)


def _json(ask: Ask) -> tuple[str, Json]:
    return _chat(
        ask,
        ignore_eos=False,
        response_format={"type": "json_schema", "json_schema": {"name": "visit", "schema": _SCHEMA}},
    )


def _abstain(ask: Ask) -> tuple[str, Json]:
    """Each answer is held, and then delivered."""
    if not ask.is_judged:
        return _chat(ask, **_STREAM)
    return _chat(ask, abstention=ask.abstention | {"mode": "abstain", "min_confidence": 0}, **_STREAM)


def _score(ask: Ask) -> tuple[str, Json]:
    """Without a verdict, the like of it is to ask for the logprobs of a prompt that ends in the reply."""
    reply = _sentences(ask.answer_tokens)
    if ask.is_judged:
        return "/v1/replies/score", ask.body(messages=ask.messages(), response=reply)
    messages = [*ask.messages(), {"role": "assistant", "content": reply}]
    continued = {"continue_final_message": True, "add_generation_prompt": False}
    return _CHAT, ask.body(messages=messages, max_tokens=1, prompt_logprobs=1, **continued)


# Each gives a path and a body.
CASES: dict[str, Callable[[Ask], tuple[str, Json]]] = {
    "stream": lambda ask: _chat(ask, **_STREAM),
    "whole": _chat,
    "responses": lambda ask: _responses(ask, stream=True),
    "responses-whole": _responses,
    "messages": lambda ask: _messages(ask, stream=True),
    "messages-whole": _messages,
    "json": _json,
    "abstain": _abstain,
    "score": _score,
}
