"""What a run found: the share that is known, and the weakest replies."""

import heapq
from collections import Counter
from collections.abc import Iterator

from knowsvc.entrypoints.scoring.replies import logged_reply
from knowsvc.entrypoints.scoring.scored_file import RowOutcome
from knowsvc.evaluation.questions import Columns
from knowsvc.evaluation.questions.records import FileRecord
from knowsvc.evaluation.report.labels import excerpt
from knowsvc.protocol import Json

_WEAKEST = 10
_EXCERPT = 160
_KNOWN, _UNKNOWN, _BAD = "known", "not known", "could not be scored, and have a knowledge_error"
_BY_REASON = {None: _UNKNOWN, "no_claim": "claim nothing", "model_declined": "decline to answer"}


class Summary:
    def __init__(self, columns: Columns) -> None:
        self.rows = 0
        self._columns = columns
        self._kinds: Counter[str] = Counter()
        self._uncalibrated = 0
        # A heap whose top is the surest of them, and of equals the latest.
        self._weakest: list[tuple[float, int, FileRecord, Json]] = []

    @property
    def bad(self) -> int:
        return self._kinds[_BAD]

    @property
    def known_share(self) -> str:
        judged = self._kinds[_KNOWN] + self._kinds[_UNKNOWN]
        return f"{self._kinds[_KNOWN] / judged:.0%} known" if judged else ""

    def add(self, record: FileRecord, outcome: RowOutcome) -> None:
        self.rows += 1
        knowledge, kind = outcome.knowledge, _kind(outcome.knowledge)
        self._kinds[kind] += 1
        if knowledge and kind in (_KNOWN, _UNKNOWN):
            self._uncalibrated += not knowledge["calibrated"]
            heapq.heappush(self._weakest, (-knowledge["confidence"], -self.rows, record, knowledge))
            if len(self._weakest) > _WEAKEST:
                heapq.heappop(self._weakest)

    def lines(self) -> Iterator[str]:
        for kind, rows in self._kinds.most_common():
            if rows:
                yield f"  {rows:>9,}  {kind}"
        if not self._weakest:
            return
        yield f"Of the replies that claim something, the share is {self.known_share}."
        if self._uncalibrated:
            yield f"{self._uncalibrated:,} say calibrated: false, so trust their order more than their level."
        yield "\nThe weakest replies:"
        for _, _, record, knowledge in sorted(self._weakest, reverse=True):
            reply = logged_reply(record, self._columns)
            yield f"  {knowledge['confidence']:4.0%}  {excerpt(record.place)}"
            yield f"        Asked    {excerpt(reply.question, _EXCERPT)}"
            yield f"        Said     {excerpt(reply.text, _EXCERPT)}"
            if part := _weakest_part(knowledge):
                yield f"        Weakest  {excerpt(part, _EXCERPT)}"


def _kind(knowledge: Json | None) -> str:
    if knowledge is None:
        return _BAD
    if knowledge["knows"]:
        return _KNOWN
    if knowledge["confidence"] is not None and knowledge["reason"] not in _BY_REASON:
        return _UNKNOWN
    return _BY_REASON.get(knowledge["reason"], f"have no confidence ({knowledge['reason']})")


def _weakest_part(knowledge: Json) -> str | None:
    """The text or the path of the reply's weakest part, where it has several."""
    parts = knowledge.get("fields") or knowledge.get("sentences") or []
    scored = [part for part in parts if part["confidence"] is not None]
    if len(parts) < 2 or not scored:
        return None
    weakest = min(scored, key=lambda part: part["confidence"])
    return str(weakest.get("path") or weakest.get("text"))
