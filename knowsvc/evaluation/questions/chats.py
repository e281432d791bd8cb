"""A chat in a row, in OpenAI's, ShareGPT's or LangChain's notation. A `ValueError` here completes "'column' ..."."""

from typing import NamedTuple

from knowsvc.chat.request import last_question, text_of
from knowsvc.evaluation.questions import cells, structures
from knowsvc.protocol import Json
from knowsvc.text.words import normalise

_SPEAKERS = ("role", "from", "type")
_ROLES = {"human": "user", "gpt": "assistant", "chatgpt": "assistant", "ai": "assistant", "bot": "assistant"}


class Chat(NamedTuple):
    """The messages up to the reply, the user's last words, and the assistant's last turn if the chat ends with it."""

    messages: tuple[Json, ...]
    question: str
    reply: str | None
    calls: object


def is_turn(value: object) -> bool:
    return isinstance(value, dict) and (bool(value.get("role")) or bool(_speaker(value) and _content_key(value)))


def is_chat(value: object) -> bool:
    """Whether a value under `question` is a list of messages, as it is in OpenAI's evals."""
    if isinstance(value, str) and cells.is_list(value):
        return isinstance(found := cells.structure(value), list) and any(map(is_turn, found))
    return isinstance(value, list)


def read_chat(value: object) -> Chat:
    turns = cells.structure(value)
    if not isinstance(turns, list) or not all(map(is_turn, turns)):
        raise ValueError('must be a list of objects, each with a "role" and a "content"')
    messages = [_message(turn) for turn in turns]
    last = messages.pop() if messages and messages[-1]["role"] == "assistant" else {}
    question = last_question(messages).strip()
    if not question:
        raise ValueError("has no last user message with text")
    if last and not (text_of(last).strip() or last.get("tool_calls")):
        raise ValueError("ends with an empty turn of the assistant; remove that turn")
    return Chat(tuple(messages), question, text_of(last) or None, last.get("tool_calls") or None)


def _message(turn: Json) -> Json:
    speaker = normalise(_speaker(turn)).replace(" ", "_")
    role = _ROLES.get(speaker, speaker)
    if "role" not in turn:
        return {"role": role, "content": _content(turn[_content_key(turn) or "content"])}
    # `weight` is a fine-tuning file's own, and no part of a request.
    message = {key: structures.data(value) for key, value in turn.items() if value is not None and key != "weight"}
    return message | {"role": role, "content": _content(turn.get("content"))}


def _speaker(turn: Json) -> str:
    return next((str(turn[key]) for key in _SPEAKERS if turn.get(key)), "")


def _content_key(turn: Json) -> str | None:
    return next((key for key in ("content", "value") if key in turn), None)


def _content(value: object) -> object:
    if not isinstance(value, list):
        return None if value is None else cells.verbatim(value)
    for part in value:
        if not isinstance(part, dict) or (part.get("type", "text") == "text" and not isinstance(part.get("text"), str)):
            raise ValueError('has a part that is not like {"type": "text", "text": ...}')
    return [{"type": "text"} | _part(part) for part in value]


def _part(part: Json) -> Json:
    """A text that looks like a number stays a text."""
    return {key: value if key == "text" else structures.data(value) for key, value in part.items()}
