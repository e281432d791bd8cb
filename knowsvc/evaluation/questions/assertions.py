"""The gold answers in one of promptfoo's assertions, such as `icontains: Accra`."""

import re

_ASSERTION = re.compile(
    r"(?P<kind>[a-z][a-z-]*)(?:\([\d.]+\))?: ?(?P<value>.*)|(?:not-)?(?:is|contains)-[a-z-]+", re.DOTALL
)
_ONE = ("equals", "contains", "icontains", "starts-with")
_ANY = ("contains-any", "icontains-any")


def gold_answers(cell: str) -> list[str]:
    """A cell that names no kind of assertion is the answer itself."""
    assertion = _ASSERTION.fullmatch(cell.strip())
    if assertion is None:
        return [cell]
    if assertion["kind"] in _ONE:
        return [assertion["value"]]
    if assertion["kind"] in _ANY:
        return assertion["value"].split(",")
    raise ValueError(f"is an assertion that names no answer ({cell[:40]}); use one of {', '.join(_ONE + _ANY)}")
