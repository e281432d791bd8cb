"""Follow an answer while it is written, and find the items of it that have ended."""

import re
from typing import NamedTuple

from knowsvc.chat.draft import Draft
from knowsvc.claims import parts
from knowsvc.claims.languages import language_of
from knowsvc.claims.parts import Part
from knowsvc.core.cutting import Item, items_of
from knowsvc.core.outlining import question_of
from knowsvc.tasks import Prompt

# The first word after a stop or a line's end. Only that word shows whether a sentence has ended.
_NEXT_WORD = re.compile(r"[.!?…。！？؟।\n][\W\d_]{0,40}+[^\W\d_]{1,12}+(?=.)", re.DOTALL)
_LONGEST_MATCH = 60
# Each look reads the answer from its start. So after this many, the answer must grow by a share before the next.
_FREE_LOOKS = 48
_GROWTH = 1.15


class Ended(NamedTuple):
    """The items that have ended, and their parts."""

    items: list[Item]
    parts: list[Part]


class Looks:
    """The places at which to look at an answer. They depend on its text alone, and not on how that arrives."""

    def __init__(self) -> None:
        self._scanned = self._last = self._count = 0

    def new_in(self, draft: Draft) -> list[int]:
        if draft.is_thinking:
            return []
        found = []
        for match in _NEXT_WORD.finditer(draft.answer, self._scanned):
            self._scanned = match.end()
            if self._count < _FREE_LOOKS or match.end() >= _GROWTH * self._last:
                self._last = match.end()
                self._count += 1
                found.append(match.end())
        self._scanned = max(self._scanned, len(draft.answer) - _LONGEST_MATCH)
        return found


def ended_in(prompt: Prompt, beginning: str) -> Ended:
    """Of an answer's beginning, whose last item may go on."""
    found = parts.split(beginning, language_of(question_of(prompt.last_turn), beginning))
    *items, last = items_of(beginning, found)
    return Ended(items, found[: last.parts.start])
