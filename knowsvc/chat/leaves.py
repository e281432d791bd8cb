"""The leaves of a JSON answer or of its tool calls, each with the place where it was written.

An engine hands calls over as JSON, whatever form the model wrote them in. So each name and value is looked for, in
order, in the text that the tokens spell.
"""

import json
import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

from knowsvc.chat.draft import Draft
from knowsvc.chat.schemas import Schema, breaks
from knowsvc.protocol import Json, Reason
from knowsvc.text.words import Span

MOST_LEAVES = 10_000
MOST_LEVELS = 64
# How far past the last value the next name or value may start, and past the last call the next one.
_REACH, _CALL_REACH = 200, 2000
_FENCED = re.compile(r"```(?:json)?\s(.*)```", re.DOTALL)


class Malformed(Exception):
    """The answer has no leaves to score."""

    def __init__(self, reason: Reason) -> None:
        self.reason = reason


@dataclass(frozen=True, eq=False)
class Leaf:
    """One claim of a structured answer: a value, a property that was left out, or the name of the tool to call."""

    kind: Literal["value", "missing", "tool"]
    path: str
    # The name of the nearest property that holds it.
    key: str
    value: object
    schema: Schema
    # In the text that the tokens spell. None where the request left the model no choice.
    span: Span | None

    @property
    def is_empty(self) -> bool:
        return is_empty(self.value)

    @property
    def is_listed(self) -> bool:
        """Whether the schema names its value, as one of a few."""
        return isinstance(self.value, bool) or self.value in self.schema.listed


def is_empty(value: object) -> bool:
    return value is None or value in ("", [], {})


def pointer(parent: str, key: object) -> str:
    return f"{parent}/{str(key).replace('~', '~0').replace('/', '~1')}"


def json_leaves(draft: Draft, schema: Json | None) -> list[Leaf]:
    """The leaves of a JSON answer. Without a schema, the model may have put it into a code block."""
    fenced = _FENCED.search(draft.answer) if schema is None and not draft.answer.startswith(("{", "[")) else None
    walk = _Walk(draft, draft.answer_offset + (fenced.start(1) if fenced else 0))
    walk.value(_read(fenced[1] if fenced else draft.answer, schema or {}, draft), Schema.of(schema or {}), "", "")
    return walk.leaves


def call_leaves(draft: Draft, functions: Sequence[Json], *, forced: bool) -> list[Leaf]:
    """The leaves of a draft's calls. A name's span includes the tokens that open its call, which decide to make one."""
    walk = _Walk(draft, draft.calls_offset)
    parameters = {str(each.get("name")): each.get("parameters") for each in functions}
    for at, call in enumerate(each["function"] for each in draft.tool_calls):
        if call["name"] not in parameters:
            raise Malformed("incomplete")
        declared = parameters[call["name"]]
        schema = declared if isinstance(declared, dict) else {}
        arguments = _read(call["arguments"] or "{}", schema, draft)
        if not isinstance(arguments, dict):
            raise Malformed("incomplete")
        walk.tool(call["name"], f"/{at}/name", forced=forced)
        walk.members(arguments, Schema.of(schema), f"/{at}/arguments")
    if not walk.leaves:
        raise Malformed("incomplete")
    return walk.leaves


class _Float(float):
    """A number with its text, as 5.50 is not written 5.5."""

    text: str

    @classmethod
    def of(cls, text: str) -> Self:
        number = cls(text)
        number.text = text
        return number


def _read(text: str, schema: Json, draft: Draft) -> object:
    try:
        # Python reads NaN and Infinity, which JSON lacks. `int` refuses them.
        if draft.cut_off or breaks(schema, json.loads(text, parse_constant=int)):
            raise Malformed("incomplete")
        return json.loads(text, parse_float=_Float.of)
    except ValueError:
        raise Malformed("incomplete") from None
    except RecursionError:
        raise Malformed("too_many_fields") from None


class _Walk:
    """A walk through values, with a cursor in the text of the draft's tokens."""

    def __init__(self, draft: Draft, start: int) -> None:
        self.leaves: list[Leaf] = []
        self._draft, self._cursor = draft, start

    def tool(self, name: str, path: str, *, forced: bool) -> None:
        start = self._cursor
        span = None if forced else (start, self._find([name], _CALL_REACH)[1])
        self._add("tool", path, name, name, Schema.of({}), span)

    def value(self, value: object, schema: Schema, path: str, key: str) -> None:
        if path.count("/") > MOST_LEVELS:
            raise Malformed("too_many_fields")
        if isinstance(value, dict) and (value or schema.names_for(value)):
            self.members(value, schema, path)
        elif isinstance(value, list) and value:
            for at, item in enumerate(value):
                self.value(item, schema.child(at), pointer(path, at), key)
        else:
            span = self._find(_spellings(value))
            self._add("value", path, key, value, schema, None if schema.is_forced else span)

    def members(self, members: Json, schema: Schema, path: str) -> None:
        """A property is left out where the model writes a later one instead, or ends the object."""
        keys = {}
        for name, value in members.items():
            keys[name] = self._find([name, json.dumps(name)[1:-1]])
            self.value(value, schema.child(name), pointer(path, name), name)
        end = max(0, self._cursor - 1), self._cursor + 1
        names = schema.names_for(members)
        present = [at for at, name in enumerate(names) if name in members]
        for at, name in enumerate(names):
            if name not in members:
                later = bisect_left(present, at)
                span = keys[names[present[later]]] if later < len(present) else end
                self._add("missing", pointer(path, name), name, None, schema.child(name), span)

    def _add(
        self,
        kind: Literal["value", "missing", "tool"],
        path: str,
        key: str,
        value: object,
        schema: Schema,
        span: Span | None,
    ) -> None:
        if len(self.leaves) == MOST_LEAVES:
            raise Malformed("too_many_fields")
        if span and not len(self._draft.logprobs):
            raise Malformed("logprobs_unavailable")
        self.leaves.append(Leaf(kind, path, key, value, schema, span))

    def _find(self, spellings: Sequence[str], reach: int = _REACH) -> Span:
        """The nearest of these spellings, which the cursor then passes. If none is near, the text that comes next."""
        text, start = self._draft.spelled, self._cursor
        found = [
            (at, -len(each)) for each in spellings if (at := text.find(each, start, start + reach + len(each))) >= 0
        ]
        if not found:
            return start, start + len(spellings[0]) + 2
        start, length = min(found)
        self._cursor = start - length
        return start, self._cursor


def _spellings(value: object) -> list[str]:
    """The ways in which a model may write the value: as JSON, as Python, and bare, as between tags."""
    if isinstance(value, _Float):
        return [value.text]
    return list(filter(None, [json.dumps(value, ensure_ascii=False), json.dumps(value), repr(value), str(value)]))
