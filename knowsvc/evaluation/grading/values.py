"""Whether two JSON values say the same, and the pointers to a value's leaves."""

import re
import unicodedata
from collections.abc import Iterator

from knowsvc.chat.leaves import is_empty, pointer
from knowsvc.evaluation.grading.dates import read_date
from knowsvc.evaluation.grading.quantities import read_quantity

# An operator or a sign stays, and so does a point or a comma inside a number.
_IGNORED = re.compile(r"\A(?:the|an?) (?=\w)|[\s_'’\"!?\u0300-\u036f]|[.,](?![0-9])|(?<=[a-z]{2})-(?=[a-z])")
# A zero at the start makes it a code, such as a postcode, and no number.
_CODE = re.compile(r"0[0-9]+")


def same_value(gold: object, said: object) -> bool:
    """For leaves. Texts are compared without case, accents and spacing, and numbers and dates by value."""
    if is_empty(gold) or is_empty(said):
        return is_empty(gold) and is_empty(said)
    if isinstance(gold, dict | list) or isinstance(said, dict | list):
        return False
    ours, theirs = str(gold), str(said)
    if _folded(ours) == _folded(theirs):
        return True
    if date := read_date(ours):
        return date == read_date(theirs)
    if _CODE.fullmatch(ours) or _CODE.fullmatch(theirs):
        return False
    quantity, other = read_quantity(ours), read_quantity(theirs)
    # Nothing is rounded here: a program takes the value as it is.
    return bool(quantity and other and quantity._replace(decimals=0).equals(other))


def leaves(value: object, path: str) -> Iterator[tuple[str, object]]:
    if value and isinstance(value, dict | list):
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(child, pointer(path, key))
    else:
        yield path, value


def _folded(text: str) -> str:
    return _IGNORED.sub("", unicodedata.normalize("NFKD", text).casefold().strip()) or text
