"""What exports and logs keep inside a column's object. A `ValueError` here completes "'column' ..."."""

from collections.abc import Mapping
from contextlib import suppress

from knowsvc.evaluation.questions import cells
from knowsvc.evaluation.questions.shapes import OTHERS
from knowsvc.protocol import Json

_REQUEST_PARTS = ("tools", "tool_choice", "response_format", "structured_outputs", "documents", "chat_template_kwargs")
# For each field of a row, the keys that may hold it in the object of what was asked.
_ASKED = {
    "messages": ["messages"],
    "question": ["question", "query", "prompt", "input", "user_input"],
    "context": ["context", *(name.replace(" ", "_") for name in OTHERS["context"])],
    "system": ["system", "instructions"],
    **{name: [name] for name in _REQUEST_PARTS},
}
_ANSWER_KEYS = ("answer", "output", "response", "text", "content")


def opened(value: object) -> object:
    """The list or object in a cell. Any other value stays as it is."""
    with suppress(ValueError):
        if cells.is_structured(value):
            return cells.structure(value)
    return value


def value_at(values: Mapping[str, object], name: str) -> object:
    """A column's value, or with a name such as `output.choices.0.text` one inside it. None where there is none."""
    if name in values:
        return values[name]
    column, *steps = name.split(".")
    found = values[column]
    for step in steps:
        found = opened(found)
        if isinstance(found, list):
            found = {str(index): item for index, item in enumerate(found)}
        found = found.get(step) if isinstance(found, dict) else None
    return found


def asked_fields(value: object) -> dict[str, object]:
    """The row's fields in a request, or in an object of inputs. It is empty where the value is neither."""
    asked = opened(value)
    if not isinstance(asked, dict):
        return {}
    if isinstance(asked.get("body"), dict):  # a line of a batch
        asked = asked["body"]
    fields = {}
    for field, keys in _ASKED.items():
        if key := next((key for key in keys if asked.get(key)), None):
            fields[field] = asked[key]
    if fields.keys() & {"messages", "question"}:
        return fields
    return {"question": next(iter(asked.values()))} if len(asked) == 1 else {}


def answer_in(value: object) -> object:
    """What an object of outputs holds as its answer. Any other value stays as it is."""
    outputs = opened(value)
    if not isinstance(outputs, dict) or outputs.get("error"):
        return value
    keys = list(outputs) if len(outputs) == 1 else [key for key in _ANSWER_KEYS if key in outputs]
    return outputs[keys[0]] if keys else outputs


def message_text(value: object) -> str | None:
    """The text of an assistant's message, or of an API's response. None where the value is neither."""
    match opened(value):
        case {"choices": [{"message": dict(message)}, *_]}:
            return _text_of(message)
        case {"choices": [{"text": str(text), "finish_reason": _}, *_]}:
            return text
        case {"object": "response", "output": list(items)}:
            said = [item for item in items if isinstance(item, dict) and item.get("type") == "message"]
            calls = [item for item in items if isinstance(item, dict) and "call_id" in item]
            return _text_of({"content": [{"text": _text_of(item)} for item in said], "tool_calls": calls})
        case dict(message) if message.get("role") == "assistant" or message.get("type") == "ai":
            return _text_of(message)
        case {"body": dict(inner)} | {"messages": [*_, dict(inner)]} | [*_, dict(inner)]:
            return message_text(inner)
    return None


def _text_of(message: Json) -> str:
    content = message.get("content") or message.get("refusal") or ""
    parts = [part for part in content if isinstance(part, dict)] if isinstance(content, list) else [{"text": content}]
    text = "".join(cells.verbatim(part.get("text") or part.get("refusal") or "") for part in parts)
    has_calls = message.get("tool_calls") or any(part.get("type") == "tool_use" for part in parts)
    if has_calls and not text.strip():
        raise ValueError("has only tool calls, and a logged reply is scored as text")
    return text
