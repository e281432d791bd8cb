"""The vocabularies that put a confidence into words: those that ship, and the operator's own."""

import tomllib
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, TypeAdapter, ValidationError, model_validator

from knowsvc.errors import KnowsvcError, RequestError
from knowsvc.protocol import Probability, invalid

_Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, pattern=r"^[^\r\n]*$")]


class Band(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    floor: Probability = Field(alias="from")
    # Put before the text, which stays as it is.
    lead: _Words
    # The words for the model to work into a sentence instead.
    rewrite: _Words | None = None


class Phrasing(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    bands: list[Band]
    # The lead of an answer that has no confidence; by default the lowest band's.
    unscored: _Words | None = None

    @model_validator(mode="after")
    def _covers_all(self) -> Self:
        floors = [band.floor for band in self.bands]
        if 0 not in floors or len(set(floors)) < len(floors):
            raise ValueError("one band must have from = 0, and no two the same")
        return self

    def band(self, confidence: float | None) -> Band:
        band = max((band for band in self.bands if band.floor <= (confidence or 0)), key=lambda band: band.floor)
        if confidence is None:
            return band.model_copy(update={"lead": self.unscored or band.lead, "rewrite": None})
        return band


class Phrasings:
    def __init__(self, own: Path | None = None) -> None:
        self._named = _parse((files("knowsvc.hedging") / "phrasings.toml").read_text(encoding="utf-8"))
        try:
            self._named |= _parse(own.read_text(encoding="utf-8-sig")) if own else {}
        except OSError as error:
            raise KnowsvcError(f"KNOWSVC_PHRASINGS: cannot read {own}: {error.strerror}") from None
        except ValidationError as error:
            raise KnowsvcError(f"KNOWSVC_PHRASINGS: {own}: {invalid(error)}") from None
        except ValueError as error:
            raise KnowsvcError(f"KNOWSVC_PHRASINGS: {own} is not TOML in UTF-8: {error}") from None

    def __getitem__(self, name: str) -> Phrasing:
        if name not in self._named:
            message = f"abstention.phrasing: this server has {', '.join(self._named)}, and no {name[:100]!r}"
            raise RequestError(message, param="abstention.phrasing")
        return self._named[name]


def _parse(text: str) -> dict[str, Phrasing]:
    return TypeAdapter(dict[str, Phrasing]).validate_python(tomllib.loads(text))
