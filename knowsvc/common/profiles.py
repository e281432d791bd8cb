"""A profile: how one application's requests are judged, audited and reported."""

from contextlib import suppress
from dataclasses import dataclass

from pydantic import SecretStr

from knowsvc.errors import RequestError
from knowsvc.protocol import Abstention, Json, Mode

# A profile's name is also a folder's, and a label in the metrics.
NAME_PATTERN = r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}"


@dataclass(frozen=True)
class Profile:
    """One application's settings, with the server's own in place of those that its table leaves out."""

    name: str
    mode: Mode
    # Its defaults for the other options of `abstention`.
    defaults: Json
    audit_rate: float
    reuse: bool
    webhook_urls: tuple[SecretStr, ...]

    @property
    def withholds(self) -> bool:
        return self.mode in ("abstain", "review")

    def options(self, sent: object, mode: Mode | None = None) -> Abstention:
        """A request's `abstention`, with each default that it neither sets nor contradicts.

        So a request's `max_risk` replaces the profile's `min_confidence`, and its mode `flag` drops the `message`.
        """
        options = Abstention.parse(sent, mode or self.mode)
        for name, value in self.defaults.items():
            with suppress(RequestError):
                options = Abstention.model_validate({name: value} | options.model_dump(exclude_unset=True))
        return options.model_copy(update={"profile": self.name})
