"""Whether an answer that no grammar held, such as a person's, has the form that its request asked for."""

from collections.abc import Sequence
from contextlib import suppress

from llguidance import LLMatcher, LLTokenizer, grammar_from
from pydantic_core import from_json

from knowsvc.chat.request import ChatRequest
from knowsvc.chat.schemas import complaint
from knowsvc.protocol import Json

_SHOWN_CHOICES = 20


def answer_fault(request: ChatRequest, answer: str) -> str | None:
    """What is wrong with this text as the reply, in words that follow its name."""
    if choices := request.grammar_choices:
        return None if answer in choices else f"must be one of: {', '.join(choices[:_SHOWN_CHOICES])}"
    if request.json_schema is not None:
        return _json_fault(answer, request.json_schema or {"type": ["object", "array"]})
    for kind in ("regex", "grammar"):
        source = request.grammar.get(kind)
        if isinstance(source, str) and not _matches(answer, kind, source):
            return f"does not match the request's structured_outputs.{kind}"
    return None


def call_fault(request: ChatRequest, function: Json) -> tuple[str, str] | None:
    """The field of this call that an application could not run, and what is wrong with it."""
    offered = {str(each.get("name")): each.get("parameters") for each in request.functions}
    if function["name"] not in offered:
        return "name", f"is not offered: the request offers {', '.join(offered) or 'no tool'}"
    parameters = offered[function["name"]]
    schema = parameters if isinstance(parameters, dict) else {}
    fault = _json_fault(function["arguments"], {"type": "object"} | schema)
    return ("arguments", fault) if fault else None


def fits(request: ChatRequest, answer: str | None, calls: Sequence[Json] | None) -> bool:
    """Whether the model itself could have given this reply."""
    if calls:
        return _may_call(request, calls) and not any(call_fault(request, call["function"]) for call in calls)
    must_call = request.body.get("tool_choice") == "required" or request.forces_tool
    return answer is not None and not must_call and answer_fault(request, answer) is None


def _may_call(request: ChatRequest, calls: Sequence[Json]) -> bool:
    if len(calls) > 1 and request.body.get("parallel_tool_calls") is False:
        return False
    if request.forces_tool:
        forced = request.body["tool_choice"].get("function")
        return isinstance(forced, dict) and all(call["function"]["name"] == forced.get("name") for call in calls)
    return request.body.get("tool_choice") != "none"


def _json_fault(text: str, schema: Json) -> str | None:
    try:
        value = from_json(text, allow_inf_nan=False)
    except ValueError as error:
        return f"must be whole JSON: {error}"
    cause = complaint(schema, value)
    return cause and f"breaks the request's schema: {cause}"


def _matches(text: str, kind: str, source: str) -> bool:
    """True where the grammar itself cannot be read. Unlike `re`, llguidance bounds its work on any pattern."""
    tokenizer = LLTokenizer("byte")
    with suppress(ValueError):
        matcher = LLMatcher(tokenizer, grammar_from("regex" if kind == "regex" else "grammar", source), log_level=0)
        if not matcher.is_error():
            return matcher.consume_tokens(tokenizer.tokenize_str(text)) and matcher.is_accepting()
    return True
