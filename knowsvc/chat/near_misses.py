"""An engine ignores a field that it does not know. A request that means `abstention` must not pass as one of those."""

from difflib import get_close_matches
from functools import lru_cache

from knowsvc.errors import RequestError
from knowsvc.protocol import Json

_MOST_FIELDS = 1000
_LONGEST_NAME = 20
_LEAST_LIKENESS = 0.75
# The options whose names mean nothing else in any engine's request.
_OWN_OPTIONS = ("min_confidence", "max_risk")


def refuse_near_misses(body: Json) -> None:
    """Refuse `abstention` under another spelling or in the wrong place, and its options outside it."""
    if len(body) > _MOST_FIELDS:
        raise RequestError(f"The body is over the limit of {_MOST_FIELDS} fields")
    for name, value in body.items():
        if name == "abstention" or value is None:
            continue
        if name in _OWN_OPTIONS:
            raise RequestError(f"{name}: unknown field. It belongs inside abstention", param=name)
        if len(name) <= _LONGEST_NAME and _is_near(name):
            raise RequestError(f"{name}: unknown field. Did you mean abstention?", param=name)
    # The Python SDKs merge this argument into the body. Other clients send it as it stands.
    extra = body.get("extra_body")
    if isinstance(extra, dict) and "abstention" in extra:
        raise RequestError("extra_body.abstention would be ignored: put it at the top of the body", param="extra_body")


@lru_cache(maxsize=1024)
def _is_near(name: str) -> bool:
    return bool(get_close_matches(name.casefold(), ["abstention", "abstain"], cutoff=_LEAST_LIKENESS))
