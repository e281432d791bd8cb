"""One choice of the direct pass, gathered from a reply or from a stream's chunks."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple, Self

from knowsvc.chat.states import STATES, States
from knowsvc.protocol import Json
from knowsvc.text.marks import Stated

# A choice's field for the confidences that the model stated. It never reaches a caller.
MARKS = "knowsvc_marks"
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
    stated: Stated | None = None
    states: States | None = None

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
        self.states = choice.get(STATES)
        if MARKS in choice:
            start = self.start
            marks = [mark for mark in choice[MARKS] if mark.offset > start or mark.offset == 0 == start]
            self.stated = Stated(self.content, marks, cut_off=choice["finish_reason"] == "length")

    @property
    def start(self) -> int:
        """Where the answer begins in the content."""
        return len(self.content.rstrip()) - len(self.answer)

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
        return _covering(tokens, [self._answer_span("".join(token.text for token in tokens))])[0]

    def tokens_of(self, parts: Sequence[str]) -> list[list[Token]]:
        """The tokens of each of these parts of the answer, given in order. A part that they misspell has none."""
        tokens = self.tokens()
        spelled = "".join(token.text for token in tokens)
        spans, offset = [], self._answer_span(spelled)[0]
        for part in parts:
            if (start := spelled.find(part, offset)) >= 0:
                offset = start + len(part)
            spans.append((start, offset) if start >= 0 else (0, 0))
        return _covering(tokens, spans)

    def _answer_span(self, spelled: str) -> tuple[int, int]:
        answer = self.answer
        # A short answer may also stand inside the end token or the stop string, which come after it.
        reasoned = spelled.rfind(_END_THINK)
        if reasoned < 0 and self.has_reasoning:
            start = _END_TOKEN.sub("", spelled).rfind(answer)
        else:
            start = spelled.find(answer, reasoned + len(_END_THINK) if reasoned >= 0 else 0)
        if start >= 0:
            return start, start + len(answer)
        # The engine left special tokens out of the text, or tidied its spaces.
        return len(spelled) - len(spelled.rpartition(_END_THINK)[2].lstrip()), len(spelled)


def answer_of(content: str) -> str:
    """The content without reasoning. An unclosed `<think>` leaves no answer."""
    answer = content.rpartition(_END_THINK)[2].strip()
    return "" if answer.startswith(_THINK) else answer


def token_text(entry: Json) -> str:
    # `token` may be a placeholder for the id, where the caller asked for that.
    raw = entry.get("bytes")
    return (entry.get("token") or "") if raw is None else bytes(raw).decode(errors="ignore")


def _token(entry: Json) -> Token:
    alternatives = [top.get("logprob") for top in entry.get("top_logprobs") or ()]
    return Token(token_text(entry), entry.get("logprob"), alternatives)


def _covering(tokens: list[Token], spans: Sequence[tuple[int, int]]) -> list[list[Token]]:
    """For each span of their text, the tokens that touch it. One with no text starts the character that comes next."""
    starts = [0, *accumulate(len(token.text) for token in tokens)][:-1]
    ends = [start + max(len(token.text), 1) for start, token in zip(starts, tokens, strict=True)]
    return [tokens[bisect_right(ends, start) : bisect_left(starts, end)] for start, end in spans]
