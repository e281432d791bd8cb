"""Put a request's verdicts on record: in the review queue, among the audits, and in the metrics."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from knowsvc.calibration.policy import Policy
from knowsvc.common import logs, telemetry
from knowsvc.common.threads import off_the_loop, size_of
from knowsvc.core import drift, verdicts
from knowsvc.core.events import Request
from knowsvc.core.prepared import PreparedRequest
from knowsvc.core.watching import trace_verdict
from knowsvc.errors import UnavailableError
from knowsvc.protocol import Json, Knowledge
from knowsvc.review import queue, retries, reuse
from knowsvc.review.records import REQUEST_PARTS, VERDICT_PARTS, Record, StoredText
from knowsvc.review.service import ReviewService
from knowsvc.signals.base import Evidence

# Nothing that seeds Python's own generator can steer the draw.
_draw = random.SystemRandom()


class VerdictLog:
    """One request's audit draw, and the way of each of its verdicts into the database."""

    def __init__(self, reviews: ReviewService, request: Request, completion_id: str, prepared: PreparedRequest) -> None:
        self._reviews = reviews
        self._caller = request.caller
        self._completion_id = completion_id
        self._chat = chat = request.chat
        self._policy = policy = prepared.policy
        self._signals_key = prepared.signals_key
        self._max_open = reviews.settings.max_open_reviews
        self.profile = profile = reviews.config.choose(request.profile, None)
        options = policy.options
        self._recorded = reviews.is_running and not options.synthetic
        self._audit_rate = profile.audit_rate if self._recorded and options.audit and chat.may_be_stored else 0.0
        # Drawn before the model runs, so that nothing about the answer can bear on it.
        self.audited = _draw.random() < self._audit_rate
        self._other_model = None if prepared.model_name in prepared.engine.model.names else prepared.model_name
        is_ours = options.release is None and self._other_model is None
        reuses = profile.reuse and self._recorded and is_ours and options.mode != "off"
        self.match_key = reuse.match_key(self._caller.owner, profile.name, chat) if reuses else None
        self.person_key = reuse.person_key(self.match_key, chat) if self.match_key else None
        may_be_retry = policy.queues and self._caller.idempotency_key is not None
        self._request_key = retries.request_key(profile.name, chat) if may_be_retry else None

    async def check_retry(self) -> bool:
        """Whether an earlier try has an item. A key that was used for another request is refused."""
        if self._request_key is None:
            return False
        with _nothing_queued():
            self._reviews.check_waiting()
        return any([await self._first_try(choice) for choice in self._chat.choices])

    async def check_queue(self) -> None:
        """Refuse before the model spends any time. A stream must learn of a full queue now, while it can be a 503."""
        if self._policy.queues:
            database = self._reviews.database
            with _nothing_queued():
                self._reviews.check_waiting()
            with _nothing_queued(), self._reviews.set_aside():
                if self._chat.streams:
                    await database.read(queue.check_room, self.profile.name, "review", self._max_open)
                else:
                    await database.check()

    async def file(
        self, choice: int, knowledge: Knowledge, evidence: Evidence | None = None, *, reusable: bool = True
    ) -> Knowledge:
        """The verdict to send. Where it has a `review_id`, that item is durable."""
        if knowledge.action == "sent_to_review":
            knowledge = await self._queue(choice, knowledge, evidence, reusable)
        elif earlier := await self._first_try(choice):
            # However sure the model is this time, a person has the question, and may have rejected this very answer.
            parts = {name: getattr(knowledge, name) for name in VERDICT_PARTS}
            knowledge = retries.verdict_of(earlier).model_copy(update=parts)
            with _nothing_queued(), self._reviews.set_aside():
                await self._reviews.database.write(queue.insert_retry, self._record(choice, knowledge), earlier.id)
        elif self._recorded:
            record = self._record(choice, knowledge)
            if record.audited:
                record = replace(record, drawn_as="audit", text=await self._text(knowledge, evidence))
            self._reviews.recorder.add(record)
        trace_verdict(self._completion_id, choice, knowledge)
        if not self._policy.options.synthetic:
            logs.completion_id.set(self._completion_id)  # A stream goes on in another task than it began in.
            telemetry.record(knowledge.without_text())
            drift.observe(
                (self._policy.of(evidence.prompt, evidence.draft) if evidence else self._policy).head, knowledge
            )
        return knowledge

    async def holds_calls(self, choice: int) -> bool:
        """Whether an earlier try's calls are with a person, so that this try's must not pass either."""
        earlier = await self._first_try(choice)
        return bool(earlier and (earlier.details or {}).get("draft_tool_calls"))

    async def _queue(self, choice: int, knowledge: Knowledge, evidence: Evidence | None, reusable: bool) -> Knowledge:
        keys = {"match_key": self.match_key, "person_key": self.person_key} if reusable else {}
        text = await self._text(knowledge, evidence, request_key=self._request_key, **keys)
        record = replace(self._record(choice, knowledge), drawn_as="review", text=text)
        with _nothing_queued(), self._reviews.set_aside():
            review_id = await self._reviews.database.write(
                queue.add, record, self._caller.retry_key(choice), self._max_open, self._reviews.subscribers
            )
        return knowledge.model_copy(update={"review_id": review_id})

    async def _first_try(self, choice: int) -> Any:
        if self._request_key is None:
            return None
        asked = await self._text_of("", {}, request_key=self._request_key)
        retry_key = self._caller.retry_key(choice)
        with _nothing_queued(), self._reviews.set_aside():
            return await self._reviews.database.read(retries.first_try, retry_key, self.profile.name, asked)

    async def _text(self, knowledge: Knowledge, evidence: Evidence | None, **keys: str | None) -> StoredText:
        if evidence is None:
            return await self._text_of("", {}, **keys)
        return await self._text_of(evidence.draft.answer, await _shown_of(evidence, self._policy, knowledge), **keys)

    async def _text_of(self, draft: str, shown: Json, **keys: Any) -> StoredText:
        chat = self._chat
        details = {name: chat.body[name] for name in REQUEST_PARTS if name in chat.body} | shown
        parts = (chat.messages, draft, details, chat.user, chat.body.get("metadata"))
        return await off_the_loop(
            size_of(*parts), partial(StoredText, *parts, conversation_id=self._completion_id, **keys)
        )

    def _record(self, choice: int, knowledge: Knowledge) -> Record:
        # A reply that seemed to claim nothing is audited too, so that the claims among those show.
        scored = knowledge.confidence is not None or knowledge.reason == "no_claim"
        return Record(
            self._completion_id,
            choice,
            self._caller.owner,
            knowledge.without_text(),
            self._signals_key,
            self._policy.language,
            audit_rate=self._audit_rate if scored else 0.0,
            audited=self.audited and scored,
            max_risk=self._policy.options.max_risk,
            person_key=self.person_key if knowledge.action == "reused" else None,
            other_model=self._other_model,
        )


async def _shown_of(evidence: Evidence, policy: Policy, knowledge: Knowledge) -> Json:
    """What shows a reviewer why, whether or not the application asked for it. Offsets count from the answer's start."""
    draft = evidence.draft
    if knowledge.action == "hedged":  # Its sentences are those of the new wording.
        knowledge = knowledge.model_copy(update={"sentences": None})
    explained = await verdicts.off_the_loop(verdicts.explained, evidence, policy, knowledge)
    shown: Json = explained.model_dump(include=set(VERDICT_PARTS)) | {"cut_off": draft.cut_off}
    start = draft.start
    for sentence in shown.get("sentences", ()):
        sentence |= {"start": sentence["start"] - start, "end": sentence["end"] - start}
    return shown | ({"draft_tool_calls": draft.tool_calls} if draft.tool_calls else {})


@contextmanager
def _nothing_queued() -> Iterator[None]:
    try:
        yield
    except UnavailableError as error:
        message = f"{error}, so this request was not queued. Try again later, or use mode 'abstain'"
        raise UnavailableError(message, code=error.code) from error.__cause__
