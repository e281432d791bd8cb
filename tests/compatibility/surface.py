"""The public surface as lists of facts. A later version may add facts, and must keep each one that is pinned."""

import json
from typing import get_args

from prometheus_client.parser import text_string_to_metric_families
from typer.main import get_command

import knowsvc
from knowsvc.entrypoints.cli.main import app
from knowsvc.settings import Settings
from trainer.cli.main import app as trainer_app

# The product chooses these defaults by the engine, the task or the gold answer, so they are no promise.
FREE_DEFAULTS = ("KNOWSVC_HIDDEN_STATES", "--hidden-states", "--max-tokens", "--grader")
STABLE_SIGNALS = ("meta_yes", "meta_mass", "mean_logprob")
# Programs branch on these, so their values are pinned along with their names.
_KEYWORDS = ("object", "type", "code", "param", "role", "finish_reason", "action", "status", "kind", "source")
_FIXED_HEADERS = ("content-type", "cache-control", "x-accel-buffering", "www-authenticate", "x-knowsvc-action")
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minLength", "minItems", "maxItems")
_TYPES = {bool: "boolean", int: "number", float: "number", str: "string", list: "array", dict: "object"}


def lost(pinned, found):
    """The pinned facts that no longer hold. A field that takes any string also takes each one that it used to."""
    found = set(found)
    promised = (fact for fact in pinned if not any(f"{name} defaults to " in fact for name in FREE_DEFAULTS))
    return [fact for fact in promised if fact not in found and f"{fact.partition(' takes ')[0]} is string" not in found]


def names():
    yield from knowsvc.__all__
    for model in (knowsvc.Abstention, knowsvc.Knowledge, knowsvc.Sentence):
        schema = model.model_json_schema()
        yield from _accepted(model.__name__, schema, schema)


def settings():
    schema = Settings.model_json_schema()
    for name, field in schema["properties"].items():
        variable = f"{Settings.model_config['env_prefix']}{name}".upper()
        yield from _accepted(variable, field, schema)
        if field["default"] is None:
            yield f"{variable} is unset by default"


def commands():
    yield from _command("knowsvc", get_command(app))
    yield from _command("knowsvc-train", get_command(trainer_app))


def routes(openapi):
    """What each route takes, whatever form the document gives that in."""
    for path, methods in openapi["paths"].items():
        for method, operation in methods.items():
            yield (route := f"{method.upper()} {path}")
            for each in operation.get("parameters", ()):
                yield from _accepted(name := f"{route} {each['in']}.{each['name']}", each["schema"], openapi)
                if not each.get("required"):
                    yield f"{name} is optional"
            if body := operation.get("requestBody"):
                yield from _accepted(f"{route} body", body["content"]["application/json"]["schema"], openapi)


def metrics(text):
    for family in text_string_to_metric_families(text):
        if family.name.startswith("knowsvc_") and not family.name.endswith("_created"):
            yield f"{family.name} is a {family.type}"
            for sample in family.samples:
                for label, value in sample.labels.items():
                    yield f"{sample.name} has {label}" + ("" if label == "release" else f"={value}")


def reply(name, response):
    """The status, the headers and the fields of a response, whole or streamed."""
    yield f"{name}: status {response.status_code}"
    for header, value in response.headers.items():
        if header in _FIXED_HEADERS or header.startswith("x-knowsvc-"):
            yield f"{name}: header {header}" + (f" is {value}" if header in _FIXED_HEADERS else "")
    if response.headers.get("content-type", "").startswith("text/event-stream"):
        *events, last = [event for event in response.text.split("\n\n") if event.startswith("data: ")]
        yield f"{name}: ends with {last}"
        yield from _fields(f"{name}: chunks", [json.loads(event.removeprefix("data: ")) for event in events])
    elif response.content:
        yield from _fields(f"{name}: body", response.json())


def _fields(path, value):
    name = path.rpartition(".")[2]
    yield path
    if value is not None:
        yield f"{path} holds {repr(value) if name in _KEYWORDS else _TYPES[type(value)]}"
    if isinstance(value, list):
        for item in value:
            yield from _fields(f"{path}[]", item)
    # A release's calibration and evaluation are stored documents, each with a format number of its own.
    elif isinstance(value, dict) and name not in ("calibration", "evaluation"):
        for field in STABLE_SIGNALS if name == "signals" else value:
            if field in value:
                yield from _fields(f"{path}.{field}", value[field])


def _accepted(path, schema, document):
    yield path
    if reference := schema.get("$ref"):
        target = document
        for step in reference.split("/")[1:]:
            target = target[step]
        yield from _accepted(path, target, document)
    for choice in schema.get("anyOf", ()):
        yield from _accepted(path, choice, document)
    if values := schema.get("enum", [schema["const"]] if "const" in schema else []):
        yield from (f"{path} takes {value!r}" for value in values)
    elif schema.get("type", "null") != "null":
        yield f"{path} is {schema['type']}"
    yield from (f"{path} has {bound} {schema[bound]:g}" for bound in _BOUNDS if bound in schema)
    yield from _default(path, schema.get("default"))
    if "items" in schema:
        yield from _accepted(f"{path}[]", schema["items"], document)
    for name, field in schema.get("properties", {}).items():
        yield from _accepted(f"{path}.{name}", field, document)
        if name not in schema.get("required", ()):
            yield f"{path}.{name} is optional"


def _command(name, command):
    yield name
    for parameter in command.params:
        for option in (f"{name} {each}" for each in (*parameter.opts, *parameter.secondary_opts)):
            yield option
            yield from (f"{option} takes {choice!r}" for choice in _choices(parameter.type_descriptor.annotation))
            if not parameter.required:
                yield f"{option} is optional"
                yield from _default(option, parameter.default)
    for word, inner in getattr(command, "commands", {}).items():
        yield from _command(f"{name} {word}", inner)


def _choices(annotation):
    """The strings of a `Literal`, however deep it lies."""
    return (
        [annotation]
        if isinstance(annotation, str)
        else [each for part in get_args(annotation) for each in _choices(part)]
    )


def _default(name, value):
    if value is not None:
        yield f"{name} defaults to {float(value) if type(value) is int else value}"
