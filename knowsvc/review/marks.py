"""A reviewer's marks on the claims of a draft that are wrong. Where there are any, its other claims count as right."""

from collections.abc import Sequence

from knowsvc.errors import RequestError
from knowsvc.protocol import Json

# What a decision stores: the spans of the draft's wrong sentences, and the JSON Pointers of its wrong fields.
NAMES = ("wrong_spans", "wrong_paths")


def checked(details: Json, spans: Sequence[Sequence[int]], paths: Sequence[str], *, correct: bool) -> Json:
    """The marks as they are stored, in the draft's order. Each must name a part that the item's verdict has."""
    if correct and (spans or paths):
        raise RequestError("A draft with a wrong claim cannot be correct", param="correct")
    own_spans = [(sentence["start"], sentence["end"]) for sentence in details.get("sentences", ())]
    own_paths = [field["path"] for field in details.get("fields", ())]
    marked_spans = set(map(tuple, spans))
    marked_paths = set(paths)
    if strange_spans := marked_spans.difference(own_spans):
        message = f"wrong_spans: {list(min(strange_spans))} is not the start and end of one of this item's sentences"
        raise RequestError(message, param="wrong_spans")
    if strange_paths := marked_paths.difference(own_paths):
        message = f"wrong_paths: {min(strange_paths)[:200]!r} is not the path of one of this item's fields"
        raise RequestError(message, param="wrong_paths")
    return {
        "wrong_spans": [list(span) for span in own_spans if span in marked_spans],
        "wrong_paths": [path for path in own_paths if path in marked_paths],
    }


def of(decision: Json) -> Json:
    """A decision from before there were marks has none."""
    return {name: decision.get(name, []) for name in NAMES}


def as_label(details: Json, decision: Json) -> Json:
    """`sentences` grades each part of a text, and `wrong` lists the wrong fields. Each is None without a mark."""
    marks = of(decision)
    marked = set(map(tuple, marks["wrong_spans"]))
    sentences = None
    if marked:
        sentences = [_graded(sentence, marked) for sentence in details.get("sentences", ())]
    return {"sentences": sentences, "wrong": marks["wrong_paths"] or None}


def _graded(sentence: Json, marked: set[tuple[int, ...]]) -> Json:
    """A part that seemed to claim nothing has no grade, unless the reviewer found it wrong."""
    correct = None
    if (sentence["start"], sentence["end"]) in marked:
        correct = False
    elif sentence.get("kind", "claim") == "claim":
        correct = True
    return {"start": sentence["start"], "end": sentence["end"], "correct": correct}
