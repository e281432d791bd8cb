"""A named or required tool. The model writes JSON under a grammar, as it does on vLLM, and that becomes its calls."""

import json
import secrets
from typing import Any

from pydantic_core import from_json

from knowsvc.engines.local.options import Function, Options, Tool
from knowsvc.errors import RequestError
from knowsvc.protocol import Json


def check_open_choice(options: Options, tokenizer: Any) -> None:
    """Each family of models writes a free call in its own way. One whose template shows no tools just answers."""
    if options.tools and options.tool_choice == "auto" and "tools" in str(tokenizer.chat_template):
        raise RequestError(
            "The local engine cannot leave it to this model whether to call a tool. "
            "Set tool_choice to 'required' or to one tool, or serve with --engine vllm",
            param="tool_choice",
            code="unsupported_parameter",
        )


def calls_schema(options: Options) -> Json:
    """A named tool's arguments, or a list of calls to any of the tools."""
    if isinstance(options.tool_choice, Tool):
        name = options.tool_choice.function.name
        return next(_arguments(tool.function) for tool in options.tools if tool.function.name == name)
    calls = [
        {
            "type": "object",
            # With an `$id` of their own, each tool's parameters keep their `$ref`s.
            "properties": {"name": {"const": each.name}, "parameters": _arguments(each) | {"$id": f"tool-{at}"}},
            "required": ["name", "parameters"],
            "additionalProperties": False,
        }
        for at, each in enumerate(tool.function for tool in options.tools)
    ]
    most = {} if options.parallel_tool_calls else {"maxItems": 1}
    return {"type": "array", "items": {"anyOf": calls}, "minItems": 1, **most}


def calls_in(text: str, options: Options) -> list[Json]:
    """The calls as a stream's delta has them. Where the text is cut off, the last holds what there is of it."""
    if isinstance(options.tool_choice, Tool):
        functions = [{"name": options.tool_choice.function.name, "arguments": text}]
    else:
        functions = [
            {"name": call["name"], "arguments": json.dumps(call.get("parameters", {}), ensure_ascii=False)}
            for call in from_json(text.strip() or "[]", allow_partial=True)
            if "name" in call
        ]
    return [
        {"index": index, "id": f"call_{secrets.token_hex(12)}", "type": "function", "function": function}
        for index, function in enumerate(functions)
    ]


def _arguments(function: Function) -> Json:
    """JSON Schema allows any further property unless it is told otherwise, and a tool takes none."""
    closed = {"additionalProperties": False} if "properties" in function.parameters or not function.parameters else {}
    return {"type": "object", **closed, **function.parameters}
