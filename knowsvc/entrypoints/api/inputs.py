"""Read and check what a route was sent, with errors that name the field."""

import re
from typing import TypeVar

from fastapi import Request
from pydantic import BaseModel, ValidationError

from knowsvc.entrypoints.api.http import read_json
from knowsvc.errors import NotFoundError
from knowsvc.protocol import invalid

_Model = TypeVar("_Model", bound=BaseModel)

ID_PATTERN = r"[A-Za-z0-9_-]{1,100}"


async def body_of(request: Request, model: type[_Model]) -> _Model:
    try:
        return model.model_validate(
            await read_json(request) if await request.body() else {}, strict=True, extra="forbid"
        )
    except ValidationError as error:
        raise invalid(error) from None


def query_of(request: Request, model: type[_Model]) -> _Model:
    """An empty parameter is one left out."""
    try:
        return model.model_validate({name: value for name, value in request.query_params.items() if value})
    except ValidationError as error:
        raise invalid(error) from None


def checked_id(identifier: str) -> str:
    """What cannot be an id never reaches the database."""
    if not re.fullmatch(ID_PATTERN, identifier):
        raise NotFoundError(f"There is nothing with the id {identifier[:100]!r}", code="not_found")
    return identifier
