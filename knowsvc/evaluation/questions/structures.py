"""A row's gold fields, schema, documents, tools and gold calls. A `ValueError` here completes "'column' ..."."""

from typing import Any

from knowsvc.evaluation.questions import cells
from knowsvc.protocol import Json

_JSON_TYPES = {bool: "boolean", int: "number", float: "number", list: "array", dict: "object"}
_SCHEMA_TYPES = (*_JSON_TYPES.values(), "integer", "string", "null")


def json_object(value: object) -> Json:
    found = data(cells.structure(value))
    if not isinstance(found, dict):
        raise ValueError("must be a JSON object")
    return found


def response_format(value: object) -> Json:
    """A response format, from a request's own or from a bare JSON Schema."""
    found = json_object(value)
    kind = found.get("type")
    return found if isinstance(kind, str) and kind not in _SCHEMA_TYPES else _constrained_to(found)


def documents(value: object) -> tuple[Json, ...]:
    """A request's documents. Anything but a list of objects is some other column of that name."""
    if isinstance(value, str) and not "".join(value.split()).startswith("[{"):
        return ()
    found = data(cells.structure(value))
    if isinstance(found, list) and all(isinstance(item, dict) for item in found):
        return tuple(found)
    return ()


def format_of(rows: list[Json]) -> Json:
    """A format that allows every field that any of these rows has, and so gives no row's answer away."""
    types: dict[str, set[str]] = {}
    for fields in rows:
        for name, value in fields.items():
            types.setdefault(name, set()).add("null" if value is None else _JSON_TYPES.get(type(value), "string"))
    properties = {name: {"type": sorted(each) if len(each) > 1 else min(each)} for name, each in sorted(types.items())}
    return _constrained_to({"type": "object", "properties": properties, "additionalProperties": False})


def tools(value: object) -> tuple[Json, ...]:
    """A request's tools, from a request's own or from bare functions."""
    items = data(cells.structure(value))
    if isinstance(items, list) and all(map(_is_tool_of_a_request, items)):
        return tuple(items)
    found = _functions(value, '{"type": "function", "function": {"name": ..., "parameters": ...}}')
    return tuple({"type": "function", "function": {k: v for k, v in f.items() if k != "type"}} for f, _ in found)


def tool_choice(value: object) -> str | Json:
    """A request's `tool_choice`, from a request's own or from a tool's bare name."""
    if cells.is_structured(value):
        return json_object(value)
    name = cells.text(value)
    return name if name in ("auto", "required", "none") else {"type": "function", "function": {"name": name}}


def calls(value: object, offered: tuple[Json, ...]) -> tuple[Json, ...]:
    """Gold calls that list each argument's allowed values, from those or from calls as a model makes them."""
    functions = (tool["function"] for tool in offered if tool["type"] == "function")
    schemas = {function["name"]: function.get("parameters") or {} for function in functions}
    gold = []
    for call, is_made in _functions(value, '{"name": ..., "arguments": {...}}'):
        if call["name"] not in schemas:
            raise ValueError(f"names {call['name']!r}, which is not among the row's 'tools'")
        arguments = json_object(call.get("arguments") or {})
        if is_made or isinstance(call.get("arguments"), str) or not _lists_values(arguments, schemas[call["name"]]):
            arguments = {name: [_allowing(item)] for name, item in arguments.items()}
        gold.append({"name": call["name"], "arguments": arguments})
    return tuple(gold)


def _lists_values(arguments: Json, schema: Json) -> bool:
    """`{"ids": [1, 2]}` is one array if the tool takes an array there, and else two allowed values."""
    properties = schema.get("properties") or {}
    arrays = {name for name, each in properties.items() if isinstance(each, dict) and each.get("type") == "array"}
    return all(isinstance(values, list) for values in arguments.values()) and (
        bool(arguments.keys() - arrays)
        or any(isinstance(value, list) or value == "" for values in arguments.values() for value in values)
    )


def _allowing(value: object) -> object:
    """An object inside an argument lists its own allowed values too."""
    if isinstance(value, dict):
        return {key: [_allowing(item)] for key, item in value.items()}
    return list(map(_allowing, value)) if isinstance(value, list) else value


def _functions(value: object, example: str) -> list[tuple[Json, bool]]:
    """Each named object of a list, and whether it was wrapped in `function`."""
    items = data(cells.structure(value))
    if isinstance(items, list) and all(isinstance(item, dict) for item in items):
        found = [(item.get("function", item), "function" in item) for item in items]
        if all(_is_function(each) for each, _ in found):
            return found
    raise ValueError(f"must be a list of objects like {example}")


def _is_tool_of_a_request(value: Any) -> bool:
    """Such a tool has a type, and what describes it under that type's name."""
    kind = value.get("type") if isinstance(value, dict) else None
    return isinstance(kind, str) and _is_function(value.get(kind))


def _is_function(value: Any) -> bool:
    return (
        isinstance(value, dict)
        and isinstance(value.get("name"), str)
        and isinstance(value.get("parameters") or {}, dict)
    )


def _constrained_to(schema: Json) -> Json:
    return {"type": "json_schema", "json_schema": {"name": "fields", "schema": schema}}


def data(value: object) -> Any:
    """The value with real numbers, since it is sent or compared as JSON and not as text."""
    match value:
        case cells.Numeral():
            return float(value)
        case dict():
            return {str(key): data(item) for key, item in value.items()}
        case list() | tuple():
            return list(map(data, value))
    return value if isinstance(value, str | int | float | None) else cells.text(value)
