"""Put a request's verdicts on record: in the review queue, among the audits, and in the metrics."""

import hashlib
import random
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from knowsvc.common import logs, telemetry
from knowsvc.core.events import Request
from knowsvc.core.prepared import PreparedRequest
from knowsvc.errors import UnavailableError
from knowsvc.protocol import Knowledge
from knowsvc.review import queue
from knowsvc.review.records import Record, Text
from knowsvc.review.service import ReviewService

# Nothing that seeds Python's own generator can steer the draw.
_draw = random.SystemRandom()


class Filing:
    """One request's audit draw, and the way of each of its verdicts into the database."""

    def __init__(self, reviews: ReviewService, request: Request, completion_id: str, prepared: PreparedRequest) -> None:
        self._reviews = reviews
        self._caller = request.caller
        self._completion_id = completion_id
        self._chat = request.chat
        self._policy = policy = prepared.policy
        self._signals_key = prepared.signals_key
        self._max_open = reviews.settings.max_open_reviews
        options = policy.options
        self._recorded = reviews.is_running and not options.synthetic
        self._audit_rate = reviews.settings.audit_rate if self._recorded and options.audit else 0.0
        # Drawn before the model runs, so that nothing about the answer can bear on it.
        self.audited = _draw.random() < self._audit_rate

    async def check_queue(self) -> None:
        """Refuse before the model spends any time. A stream must learn of a full queue now, while it can be a 503."""
        if self._policy.queues:
            with _nothing_queued():
                if self._chat.streams:
                    await self._reviews.database.read(queue.check_room, self._max_open, self._retry_key(0))
                else:
                    await self._reviews.database.check()

    async def file(self, choice: int, knowledge: Knowledge, draft: str = "") -> Knowledge:
        """The verdict to send. Where it has a `review_id`, that item is durable."""
        if knowledge.action == "sent_to_review":
            record = replace(self._record(choice, knowledge), drawn_as="review", text=Text(self._chat.messages, draft))
            with _nothing_queued():
                review_id = await self._reviews.database.write(
                    queue.add, record, self._retry_key(choice), self._max_open
                )
            knowledge = knowledge.model_copy(update={"review_id": review_id})
        elif self._recorded:
            record = self._record(choice, knowledge)
            if record.audited:
                record = replace(record, drawn_as="audit", text=Text(self._chat.messages, draft))
            self._reviews.recorder.add(record)
        if not self._policy.options.synthetic:
            logs.completion_id.set(self._completion_id)  # A stream goes on in another task than it began in.
            telemetry.record(knowledge)
        return knowledge

    def _retry_key(self, choice: int) -> str | None:
        key = self._caller.idempotency_key
        return key and hashlib.sha256(repr((self._caller.owner, key, choice)).encode()).hexdigest()

    def _record(self, choice: int, knowledge: Knowledge) -> Record:
        # A reply that seemed to claim nothing is audited too, so that the claims among those show.
        scored = knowledge.confidence is not None or knowledge.reason == "no_claim"
        return Record(
            self._completion_id,
            choice,
            self._caller.owner,
            knowledge.model_copy(update=dict.fromkeys(("sentences", "fields", "options"))),  # They tell the answer.
            self._signals_key,
            self._policy.language,
            audit_rate=self._audit_rate if scored else 0.0,
            audited=self.audited and scored,
            max_risk=self._policy.options.max_risk,
        )


@contextmanager
def _nothing_queued() -> Iterator[None]:
    try:
        yield
    except UnavailableError as error:
        message = f"{error}, so this request was not queued. Try again later, or use mode 'abstain'"
        raise UnavailableError(message, code=error.code) from error.__cause__
