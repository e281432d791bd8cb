"""The marks that say where a logged reply is wrong. A column of their name that holds something else marks nothing."""

import json


def wrong_spans(value: object) -> tuple[tuple[int, int], ...]:
    """From `sentences`: a list of objects with `start`, `end` and `correct`."""
    listed = json.loads(value) if isinstance(value, str) else value
    if not isinstance(listed, list):
        return ()
    wrong = [each for each in listed if isinstance(each, dict) and each.get("correct") is False]
    if not all(isinstance(each.get("start"), int) and isinstance(each.get("end"), int) for each in wrong):
        raise ValueError("needs a whole number as the 'start' and the 'end' of each wrong sentence")
    return tuple((each["start"], each["end"]) for each in wrong)


def wrong_paths(value: object) -> tuple[str, ...]:
    """From `wrong`: a JSON Pointer, or a list of them."""
    listed = json.loads(value) if isinstance(value, str) and value.startswith('["') else value
    paths = listed if isinstance(listed, list) else [listed]
    return tuple(path for path in paths if isinstance(path, str) and path.startswith("/"))
