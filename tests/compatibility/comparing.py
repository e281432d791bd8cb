"""Compare a reply with the one that an earlier version gave."""


def differences(found, expected, tolerance=0, path=""):
    """Each place where `found` has lost or changed something. A later version may add fields."""
    if isinstance(expected, dict) and isinstance(found, dict):
        pairs = [(name, found.get(name, ...), value) for name, value in expected.items()]
    elif isinstance(expected, list) and isinstance(found, list) and len(found) == len(expected):
        pairs = list(zip(range(len(found)), found, expected, strict=True))
    else:
        numbers = {type(found), type(expected)} <= {int, float}
        same = abs(found - expected) <= tolerance if numbers else (type(found), found) == (type(expected), expected)
        return [] if same else [f"{path}: {found!r} was {expected!r}"]
    return [line for name, *pair in pairs for line in differences(*pair, tolerance, f"{path}/{name}")]
