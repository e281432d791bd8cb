"""Answers with made-up tokens."""

import re

from knowsvc.chat.draft import Draft
from knowsvc.engines.base import logprob_entry
from knowsvc.signals.base import Evidence
from knowsvc.tasks import task_of
from knowsvc.tasks.reading import read_layout

_PIECE = re.compile(r"\s*\w{1,4}|\s*\S|\s+")


def entries(text, doubts=()):
    """Every token is nearly sure, but for those whose text is in `doubts`."""
    found = []
    for piece in _PIECE.findall(text):
        logprob = -2.0 if piece.strip() in doubts else -0.001
        rivals = [(f"rival{rank}", (-2.1 if logprob < -1 else -9) - rank) for rank in range(5)]
        found.append(logprob_entry(piece, logprob, [(piece, logprob), *rivals]))
    return found


def call(name, arguments):
    return {"id": "call_1", "type": "function", "function": {"name": name, "arguments": arguments}}


def draft_of(spelled, calls=(), content="", **fields):
    return Draft(content if calls else spelled, entries(spelled), list(calls), **fields)


def evidence_of(prompt, reply, task="recall", doubts=()):
    """Of a reply whose every part is a claim. The prompt's structure alone decides its layout."""
    layout = read_layout(prompt, None, task)
    return Evidence(
        prompt, layout, task_of(task, has_labels=bool(prompt.choices)), Draft(reply, entries(reply, doubts))
    )
