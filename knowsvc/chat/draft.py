"""One choice of the direct pass, gathered from a reply or from a stream's chunks."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise
from typing import NamedTuple, Self, TypeGuard

import numpy as np
from numpy.typing import NDArray

from knowsvc.chat.scores import SCORES, TokenScores
from knowsvc.chat.states import STATES, States
from knowsvc.common.threads import cached_property
from knowsvc.protocol import Json
from knowsvc.text.marks import Stated
from knowsvc.text.words import Span

# A choice's field for the confidences that the model stated. It never reaches a caller.
MARKS = "knowsvc_marks"
# A choice's field that is true where the model was not shown all of the prompt. It never reaches a caller.
PROMPT_TRUNCATED = "knowsvc_prompt_truncated"
# Any other finish reason means that the model did not end the answer itself.
_WHOLE_ENDINGS = ("stop", "tool_calls", "function_call")
THINK, END_THINK = "<think>", "</think>"
_END_TOKEN = re.compile(r"<[^<>]{1,40}>\s*$")


class Token(NamedTuple):
    text: str
    logprob: float | None
    # OpenAI's entries of the likeliest tokens at its place.
    top_logprobs: Sequence[Json]
    # Its place among the draft's entries.
    position: int = 0


@dataclass
class Draft:
    """An answer that has not been judged yet. It keeps what is read of its tokens, so while it grows, read a copy."""

    content: str = ""
    # OpenAI's logprob entries, one for each token.
    entries: list[Json] = field(default_factory=list)
    # Its tool calls, or in a stream their pieces.
    calls: list[Json] = field(default_factory=list)
    # The engine has split reasoning off. Its tokens are still among the entries.
    has_reasoning: bool = False
    # The prompt ends inside reasoning, so there is no answer until that is closed.
    starts_in_reasoning: bool = False
    # If the text closes a thought that it has not opened, all before that is reasoning.
    may_close_thought: bool = False
    cut_off: bool = False
    prompt_truncated: bool = False
    # Set where the release writes a confidence after each sentence.
    stated: Stated | None = None
    states: States | None = None
    # Where these are set, there are no entries.
    scores: TokenScores | None = None

    @classmethod
    def of(cls, choice: Json) -> Self:
        """The draft of a choice whose prompt is not at hand. That prompt may have opened a thought."""
        draft = cls(may_close_thought=True)
        draft.add(choice)
        return draft

    def add(self, choice: Json) -> None:
        message = choice.get("message") or choice.get("delta") or {}
        self.add_text(message.get("content") or "")
        # A named tool_choice ends with "stop", so the finish reason does not tell.
        self.calls += message.get("tool_calls") or ()
        if call := message.get("function_call"):
            self.calls.append({"index": 0, "function": call})
        self.has_reasoning |= bool(message.get("reasoning") or message.get("reasoning_content"))
        self.entries += (choice.get("logprobs") or {}).get("content") or []
        self.cut_off = is_cut_off(choice)
        self.prompt_truncated = bool(choice.get(PROMPT_TRUNCATED))
        self.states = choice.get(STATES)
        self.scores = choice.get(SCORES)
        if MARKS in choice:
            start = self.start
            marks = [mark for mark in choice[MARKS] if mark.offset > start or mark.offset == 0 == start]
            self.stated = Stated(self.content, marks, cut_off=self.cut_off)

    def add_text(self, text: str) -> None:
        self.content += text
        if (cached := vars(self)).pop("answer", None) is not None:
            cached.pop("start", None)

    def beginning(self, length: int) -> Self:
        """A copy with so many characters of the answer, and with all the tokens that have come."""
        content = self.content[: self.start + length]
        return replace(self, content=content, entries=list(self.entries), calls=[], cut_off=False)

    @cached_property
    def start(self) -> int:
        """Where the answer begins in the content."""
        return len(self.content.rstrip()) - len(self.answer)

    @cached_property
    def answer(self) -> str:
        return answer_of(self.content) if self._has_thought(self.content) else self.content.strip()

    @property
    def size(self) -> int:
        """What reading it costs, in characters of plain text. A token with its alternatives costs as much as 16."""
        return max(len(self.content), 16 * len(self.entries))

    @cached_property
    def tool_calls(self) -> list[Json]:
        """Its whole calls, as a message has them. A stream's pieces of one call have one index."""
        pieces: dict[object, list[Json]] = defaultdict(list)
        for at, piece in enumerate(self.calls):
            pieces[piece.get("index", f"whole {at}")].append(piece)
        return list(map(_joined_call, pieces.values()))

    @property
    def is_thinking(self) -> bool:
        """The prompt has opened a thought, and the text has not closed it."""
        return self.starts_in_reasoning and not self.has_reasoning and END_THINK not in self.content

    @property
    def is_empty(self) -> bool:
        return not self.answer or (self.is_thinking and END_THINK not in self.spelled)

    @cached_property
    def texts(self) -> list[str]:
        """The text of each token."""
        return self.scores.texts if self.scores else list(map(token_text, self.entries))

    @cached_property
    def tokens(self) -> list[Token]:
        if self.scores:
            scored = zip(self.texts, self.logprobs.tolist(), strict=True)
            return [Token(text, logprob, (), position) for position, (text, logprob) in enumerate(scored)]
        return [
            Token(token_text(entry), entry.get("logprob"), entry.get("top_logprobs") or (), position)
            for position, entry in enumerate(self.entries)
        ]

    @cached_property
    def logprobs(self) -> NDArray[np.float64]:
        """The logprob of each token, or NaN where the engine gave none."""
        if self.scores:
            return _known(self.scores.logprobs)
        return _known([entry.get("logprob") for entry in self.entries])

    @cached_property
    def best_logprobs(self) -> NDArray[np.float64]:
        """The logprob of the likeliest token at each place, or NaN where the engine gave none."""
        if self.scores:
            return _known(self.scores.best_logprobs)
        return np.maximum(_known([_best_logprob(entry) for entry in self.entries]), self.logprobs)

    @cached_property
    def answer_tokens(self) -> list[Token]:
        """The tokens that spell the answer: no reasoning before it, no stop string or end token after it."""
        return self.tokens[self.answer_positions]

    @property
    def answer_positions(self) -> slice:
        return self.positions(*self._answer_span)

    @property
    def answer_offset(self) -> int:
        """Where the answer starts in `spelled`."""
        return self._answer_span[0]

    @property
    def calls_offset(self) -> int:
        """Where the calls start in `spelled`: after any reasoning, and after any text that comes first."""
        start = self._after_thought
        return start + len(self.answer) if self.spelled.startswith(self.answer, start) else start

    def tokens_spelling(self, span: Span) -> list[Token]:
        """The tokens of this span of `spelled`."""
        return self.tokens[self.positions(*span)]

    @cached_property
    def spelled(self) -> str:
        """The text of its tokens, with any reasoning and calls."""
        return "".join(self.texts)

    @cached_property
    def _answer_span(self) -> tuple[int, int]:
        answer, spelled = self.answer, self.spelled
        # A short answer may also stand inside the end token or the stop string, which come after it.
        if self.has_reasoning and END_THINK not in spelled:
            start = _END_TOKEN.sub("", spelled).rfind(answer)
        else:
            start = spelled.find(answer, self._after_thought)
        if start >= 0:
            return start, start + len(answer)
        # The engine left special tokens out of the text, or tidied its spaces.
        return self._after_thought, len(spelled)

    @cached_property
    def _after_thought(self) -> int:
        """Where the first text after any reasoning stands in `spelled`."""
        has_thought = self.has_reasoning or self._has_thought(self.spelled)
        rest = _after_first_thought(self.spelled) if has_thought else self.spelled
        return len(self.spelled) - len(rest.lstrip())

    def _has_thought(self, text: str) -> bool:
        """A model that was not thinking may still mention the mark that ends a thought. All of that is its answer."""
        is_left_open = self.starts_in_reasoning and not self.has_reasoning
        return is_left_open or self.may_close_thought or text.lstrip().startswith(THINK)

    @cached_property
    def _edges(self) -> tuple[list[int], list[int]]:
        """Where each token starts and ends in their text. One with no text starts the next character."""
        starts = [0, *accumulate(map(len, self.texts))]
        return starts[:-1], [end if end > start else start + 1 for start, end in pairwise(starts)]

    def covering(self, starts: Sequence[int], ends: Sequence[int]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """As `positions`, for many spans at once. Each gets at least one token, so the draft must have one."""
        token_starts, token_ends = self._edge_arrays
        firsts = np.minimum(np.searchsorted(token_ends, starts, side="right"), len(token_ends) - 1)
        return firsts, np.maximum(np.searchsorted(token_starts, ends), firsts + 1)

    @cached_property
    def _edge_arrays(self) -> NDArray[np.intp]:
        return np.array(self._edges, np.intp)

    def positions(self, start: int, end: int) -> slice:
        """The positions of the tokens that spell this span of `spelled`."""
        starts, ends = self._edges
        return slice(bisect_right(ends, start), bisect_left(starts, end))


def answer_of(content: str) -> str:
    """The content without reasoning. An unclosed `<think>` leaves no answer."""
    answer = _after_first_thought(content).strip()
    return "" if answer.startswith(THINK) and END_THINK not in answer else answer


def _after_first_thought(text: str) -> str:
    _, mark, rest = text.partition(END_THINK)
    return rest if mark else text


def is_cut_off(choice: Json) -> bool:
    """Whether this choice, or this last piece of one, was ended by anything but the model."""
    reason = choice.get("finish_reason")
    return bool(reason) and reason not in _WHOLE_ENDINGS


def is_logprob(value: float | None) -> TypeGuard[float]:
    """False for null, NaN, the infinities, and the -9999 that stands for "unknown"."""
    return value is not None and -9999 < value < 1e-3


def alternatives(token: Token) -> list[Json]:
    """The token's top entries that have a logprob, the likeliest first."""
    usable = [top for top in token.top_logprobs if is_logprob(top.get("logprob"))]
    return sorted(usable, key=lambda top: top["logprob"], reverse=True)


def token_text(entry: Json) -> str:
    # `token` may be a placeholder for the id, where the caller asked for that.
    raw = entry.get("bytes")
    return (entry.get("token") or "") if raw is None else bytes(raw).decode(errors="ignore")


def call_text(call: Json) -> str:
    return f"{call['function']['name']}({call['function']['arguments']})"


def call_fields(calls: Sequence[Json], finish_reason: str, *, streams: bool) -> Json:
    """Whole calls, as a message or a delta holds them."""
    if not calls:
        return {}
    if finish_reason == "function_call":
        return {"function_call": calls[0]["function"]}
    return {"tool_calls": [{"index": index, **call} for index, call in enumerate(calls)] if streams else list(calls)}


def message_field(choice: Json) -> str:
    """A whole choice has its text under `message`, and a piece of one under `delta`."""
    return "message" if "message" in choice else "delta"


def _known(logprobs: Sequence[float | None] | NDArray[np.float32]) -> NDArray[np.float64]:
    """Null, the infinities and -9999 all stand for "unknown"."""
    values = np.array(logprobs, np.float64)
    return np.where((values > -9999) & (values < 1e-3), np.minimum(values, 0), np.nan)


def _best_logprob(entry: Json) -> float | None:
    given = [top["logprob"] for top in entry.get("top_logprobs") or () if is_logprob(top.get("logprob"))]
    return max(given, default=None)


def _joined_call(pieces: Sequence[Json]) -> Json:
    functions = [piece.get("function") or {} for piece in pieces]
    name = next(filter(None, (each.get("name") for each in functions)), "")
    arguments = "".join(each.get("arguments") or "" for each in functions)
    call_id = next(filter(None, (piece.get("id") for piece in pieces)), None)
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}
