"""One choice of the direct pass, gathered from a reply or from a stream's chunks."""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

from knowsvc.protocol import Json

_THINK, _END_THINK = "<think>", "</think>"


class Token(NamedTuple):
    text: str
    logprob: float | None
    alternatives: list[float | None]


@dataclass
class Draft:
    content: str = ""
    entries: list[Json] = field(default_factory=list)
    calls_tool: bool = False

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
        self.entries += (choice.get("logprobs") or {}).get("content") or []

    @property
    def answer(self) -> str:
        return answer_of(self.content)

    def tokens(self) -> list[Token]:
        return [_token(entry) for entry in self.entries]

    def answer_tokens(self) -> list[Token]:
        """The tokens that spell the answer: no reasoning before it, no stop string or end token after it."""
        tokens = self.tokens()
        spelled, answer = "".join(token.text for token in tokens), self.answer
        start = spelled.rfind(answer)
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
    """The content without reasoning. Some templates open `<think>` themselves; unclosed, it leaves no answer."""
    answer = content.rpartition(_END_THINK)[2].strip()
    return "" if answer.startswith(_THINK) else answer


def _token(entry: Json) -> Token:
    # `token` may be a placeholder for the id, where the caller asked for that.
    raw = entry.get("bytes")
    text = (entry.get("token") or "") if raw is None else bytes(raw).decode(errors="ignore")
    return Token(text, entry.get("logprob"), [top.get("logprob") for top in entry.get("top_logprobs") or ()])
