"""A profile: how one application's requests are judged, audited and reported."""

import json
from dataclasses import dataclass

from pydantic import SecretStr

from knowsvc.errors import RequestError
from knowsvc.protocol import WITHHOLDING_MODES, Abstention, Json, Mode

# A profile's name is also a folder's, and a label in the metrics.
NAME_PATTERN = r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}"
# Each profile has a demo, named after it. No operator's profile can have such a name, since the pattern has no dot.
DEMO_SUFFIX = ".demo"
# The defaults that may give way, and to which of a request's options. In mode `off` any may, as it gives no verdict.
_GIVES_WAY_TO = {
    # The request has a threshold of its own.
    "min_confidence": ("max_risk",),
    "max_risk": ("min_confidence",),
    # They have no effect in the request's mode.
    "message": ("mode",),
    "omission": ("mode",),
    "phrasing": ("mode",),
    # They only save a pass, which the request needs.
    "decide": ("mode", "samples", "sentences", "check", "calls", "meta"),
    "meta": ("decide",),
}


def demo_of(profile: str) -> str:
    return profile + DEMO_SUFFIX


def is_demo(profile: str) -> bool:
    return profile.endswith(DEMO_SUFFIX)


def without_demo(profile: str) -> str:
    """The profile whose demo this is, or else the profile itself."""
    return profile.removesuffix(DEMO_SUFFIX)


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
        return self.mode in WITHHOLDING_MODES

    def demo(self) -> "Profile":
        """Where `knowsvc demo` sends. It judges as this profile does, audits every answer, and tells nobody."""
        defaults = self.defaults | {"audit": True, "synthetic": False}
        return Profile(demo_of(self.name), self.mode, defaults, audit_rate=1.0, reuse=False, webhook_urls=())

    def options(self, sent: object, mode: Mode | None = None) -> Abstention:
        """A request's `abstention`, with each default that it does not set.

        A default that the request contradicts gives way where `_GIVES_WAY_TO` allows that. Any other clash is refused.
        """
        asked = Abstention.parse(sent, mode or self.mode).model_dump(exclude_unset=True)
        kept = {}
        for name, default in self.defaults.items():
            if name in asked:
                continue
            rivals = _rivals_of(name, default, asked)
            if not rivals:
                kept[name] = default
            elif asked["mode"] != "off" and set(rivals).isdisjoint(_GIVES_WAY_TO.get(name, ())):
                rival = rivals[0]
                raise RequestError(
                    f"abstention.{rival}: {json.dumps(asked[rival])} cannot be combined with {name} = "
                    f"{json.dumps(default)} of the profile {self.name!r}. Leave it out, or set abstention.{name} too",
                    param=f"abstention.{rival}",
                )
        return Abstention.model_validate(kept | asked | {"profile": self.name})


def _rivals_of(name: str, default: object, asked: Json) -> list[str]:
    """The options of a request that contradict this default."""
    rivals = []
    for option, value in asked.items():
        try:
            Abstention.model_validate({name: default, option: value})
        except RequestError:
            rivals.append(option)
    return rivals
