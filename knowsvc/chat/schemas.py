"""What a caller's JSON Schema says of an answer, and of each value in it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

import jsonschema_rs

from knowsvc.common.threads import cached_property
from knowsvc.protocol import Json

# A schema can refer to itself, and to each of its parts many times over.
_MOST_BRANCHES = 200


def breaks(schema: Json, value: object) -> bool:
    """Whether the value breaks the schema. An unreadable schema allows all, and no reference is fetched."""
    try:
        return not jsonschema_rs.validator_for(schema, offline=True).is_valid(value)
    except ValueError:
        return False


def complaint(schema: Json, value: object) -> str | None:
    """How the value breaks the schema, if it does. A `format` counts too, since a program will parse that date."""
    try:
        error = next(jsonschema_rs.validator_for(schema, offline=True, validate_formats=True).iter_errors(value), None)
    except ValueError:
        return None
    if error is None:
        return None
    path = "".join(f"/{step}" for step in error.instance_path)
    return f"{path}: {error.message}" if path else error.message


@dataclass(frozen=True, eq=False)
class Schema:
    """The parts of a root schema that apply at one place in a value."""

    root: Json
    parts: Sequence[object]

    @classmethod
    def of(cls, root: Json) -> "Schema":
        return cls(root, [root])

    def child(self, key: str | int) -> "Schema":
        """A list's items have one schema, so that a long list costs no more than a short one."""
        name = key if isinstance(key, str) else None
        if name not in self._children:
            listed = self._all("items") if name is None else (each.get(name) for each in self._properties)
            self._children[name] = Schema(self.root, list(listed))
        return self._children[name]

    def names_for(self, value: Json) -> list[str]:
        """The properties of this object, in order. Of a union, the first member that has all of its keys counts."""
        fitting = (each for each in self._properties if each.keys() >= value.keys())
        return list(next(fitting, self._properties[0] if len(self._properties) == 1 else ()))

    @cached_property
    def listed(self) -> list[object]:
        """The values that it enumerates."""
        return [*self._all("const"), *(value for each in self._all("enum") if isinstance(each, list) for value in each)]

    @cached_property
    def is_forced(self) -> bool:
        return len(self._branches) == len(self.listed) == 1

    @cached_property
    def defaults(self) -> list[object]:
        return list(self._all("default"))

    @cached_property
    def description(self) -> str:
        return " ".join(map(str, [*self._all("description"), *self._all("examples")]))

    def _all(self, keyword: str) -> Iterator[Any]:
        return (branch[keyword] for branch in self._branches if keyword in branch)

    @cached_property
    def _children(self) -> dict[str | None, "Schema"]:
        return {}

    @cached_property
    def _properties(self) -> list[Json]:
        return [each for each in self._all("properties") if isinstance(each, dict)]

    @cached_property
    def _branches(self) -> list[Json]:
        """Its parts, with those that they refer to or are a union of."""
        branches = [part for part in self.parts[:_MOST_BRANCHES] if isinstance(part, dict)]
        for branch in branches:
            inner = [self._target(branch.get("$ref"))]
            for keyword in ("anyOf", "oneOf", "allOf"):
                if isinstance(members := branch.get(keyword), list):
                    inner += members
            branches += [each for each in inner if isinstance(each, dict)][: _MOST_BRANCHES - len(branches)]
        return branches

    def _target(self, reference: object) -> object:
        if not (isinstance(reference, str) and reference.startswith("#")):
            return None
        target: object = self.root
        for step in unquote(reference).split("/")[1:]:
            target = target.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(target, dict) else None
        return target
