"""One choice of the direct pass, gathered from a reply or from a stream's chunks."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from knowsvc.protocol import Json

_THINK, _END_THINK = "<think>", "</think>"
_END_TOKEN = re.compile(r"<[^<>]{1,40}>\s*$")


class Token(NamedTuple):
    text: str
    logprob: float | None
    alternatives: list[float | None]


@dataclass
class Draft:
    content: str = ""
    entries: list[Json] = field(default_factory=list)
    calls_tool: bool = False
    # The engine has split reasoning off. Its tokens are still among the entries.
    has_reasoning: bool = False

    @classmethod
    def of(cls, choice: Json) -> Self:
        draft = cls()
        draft.add(choice)
        return draft

    def add(self, choice: Json) -> None:
        message = choice.get("message") or choice.get("delta") or {}
        self.content += message.get("content") or ""
        # A named tool_choice ends with "stop", so the finish reason does not tell.
        self.calls_tool |= bool(message.get("tool_calls") or message.get("function_call"))
        self.has_reasoning |= bool(message.get("reasoning") or message.get("reasoning_content"))
        self.entries += (choice.get("logprobs") or {}).get("content") or []

    @property
    def answer(self) -> str:
        return answer_of(self.content)

    @property
    def ended_reasoning(self) -> bool:
        return self.has_reasoning or _END_THINK in self.content + "".join(token.text for token in self.tokens())

    def tokens(self) -> list[Token]:
        return [_token(entry) for entry in self.entries]

    def answer_tokens(self) -> list[Token]:
        """The tokens that spell the answer: no reasoning before it, no stop string or end token after it."""
        tokens = self.tokens()
        spelled, answer = "".join(token.text for token in tokens), self.answer
        # A short answer may also stand inside the end token or the stop string, which come after it.
        reasoned = spelled.rfind(_END_THINK)
        if reasoned < 0 and self.has_reasoning:
            start = _END_TOKEN.sub("", spelled).rfind(answer)
        else:
            start = spelled.find(answer, reasoned + len(_END_THINK) if reasoned >= 0 else 0)
        if start >= 0:
            end = start + len(answer)
        else:  # The engine left special tokens out of the text, or tidied its spaces.
            start, end = len(spelled) - len(spelled.rpartition(_END_THINK)[2].lstrip()), len(spelled)
        inside, offset = [], 0
        for token in tokens:
            # A token with no text starts the character that comes next.
            if offset < end and offset + max(len(token.text), 1) > start:
                inside.append(token)
            offset += len(token.text)
        return inside


def answer_of(content: str) -> str:
    """The content without reasoning. An unclosed `<think>` leaves no answer."""
    answer = content.rpartition(_END_THINK)[2].strip()
    return "" if answer.startswith(_THINK) else answer


def _token(entry: Json) -> Token:
    # `token` may be a placeholder for the id, where the caller asked for that.
    raw = entry.get("bytes")
    text = (entry.get("token") or "") if raw is None else bytes(raw).decode(errors="ignore")
    return Token(text, entry.get("logprob"), [top.get("logprob") for top in entry.get("top_logprobs") or ()])
