"""What was promoted for one model, in order: for the server as a whole, and for each named profile."""

from typing import Literal, Self

from pydantic import BaseModel, Field

from knowsvc.common.identity import ModelIdentity
from knowsvc.errors import ReleaseError
from knowsvc.releases.format import BASE


class History(BaseModel):
    """The releases promoted for one model, oldest first. With none, `base` is active."""

    # Format 2 has `profiles`, which a reader of format 1 would drop.
    format: Literal[1, 2] = 1
    model: ModelIdentity
    # These give every profile its weights, and `default` its calibration.
    promoted: list[str] = []
    # Each named profile's own calibrations, by the key of the weights that they are for.
    profiles: dict[str, dict[str, list[str]]] = Field(default={}, exclude_if=lambda profiles: not profiles)

    @property
    def active(self) -> str:
        return self.promoted[-1] if self.promoted else BASE

    def promote(self, release_id: str) -> None:
        if release_id != self.active:
            self.promoted.append(release_id)

    def step_back(self) -> None:
        if not self.promoted:
            raise _nothing_to_roll_back(f"no release of {self.model.name} was promoted")
        self.promoted.pop()

    def up_to(self, release_id: str) -> Self:
        """As a server sees it that serves this release, where a later one did not load."""
        promoted = list(self.promoted)
        while promoted and promoted[-1] != release_id:
            promoted.pop()
        return self.model_copy(update={"promoted": promoted or [release_id]})

    def of(self, profile: str, weights: str) -> list[str]:
        return self.profiles.get(profile, {}).get(weights, [])

    def promote_for(self, profile: str, weights: str, release_id: str) -> None:
        if [BASE, *self.of(profile, weights)][-1] != release_id:
            self.format = 2
            self.profiles.setdefault(profile, {}).setdefault(weights, []).append(release_id)

    def step_back_for(self, profile: str, weights: str) -> None:
        if not self.of(profile, weights):
            raise _nothing_to_roll_back(f"no calibration was promoted for the profile {profile!r} on these weights")
        self.of(profile, weights).pop()


def _nothing_to_roll_back(why: str) -> ReleaseError:
    return ReleaseError(f"There is nothing to roll back: {why}", code="nothing_to_roll_back")
