"""Routes read their own input, so that errors have OpenAI's shape. This tells /openapi.json what they take."""

from typing import Any

from pydantic import BaseModel

from knowsvc.protocol import Json


def takes_body(model: type[BaseModel]) -> Json:
    schema = model.model_json_schema()
    return {"requestBody": {"content": {"application/json": {"schema": _inlined(schema, schema.pop("$defs", {}))}}}}


def takes_query(model: type[BaseModel]) -> Json:
    fields = model.model_json_schema()["properties"]
    return {"parameters": [{"name": name, "in": "query", "schema": schema} for name, schema in fields.items()]}


def _inlined(schema: Any, definitions: Json) -> Any:
    if isinstance(schema, list):
        return [_inlined(item, definitions) for item in schema]
    if not isinstance(schema, dict):
        return schema
    if "$ref" in schema:
        return _inlined(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    return {name: _inlined(value, definitions) for name, value in schema.items()}
