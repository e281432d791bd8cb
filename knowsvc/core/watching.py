"""What an operator sees of a request, its passes and its verdicts: metrics and spans. None of it holds any text."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import TypeVar

from knowsvc.common import telemetry, tracing
from knowsvc.core.events import Request
from knowsvc.errors import KnowsvcError
from knowsvc.protocol import Knowledge
from knowsvc.signals.base import PassResult

_T = TypeVar("_T")
_SCORE_LABELS = {True: "knows", False: "does_not_know", None: "not_judged"}


@asynccontextmanager
async def watched(request: Request, model: str) -> AsyncIterator[None]:
    """Count how a request ends, even after its stream has begun. One whose caller leaves is not counted."""
    span = tracing.current.get()
    if span:
        attributes = {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": "knowsvc",
            "gen_ai.request.model": model,
            "knowsvc.profile": request.profile,
            "knowsvc.mode": request.options.mode,
            "knowsvc.synthetic": request.options.synthetic,
        }
        span.describe(attributes, name=f"chat {model}")
    try:
        yield
    except Exception as error:
        status = error.status if isinstance(error, KnowsvcError) else 500
        has_failed = status >= 500 or status == 429
        _count(request, "failed" if has_failed else "refused")
        if span:
            span.fail(str(status))
        raise
    _count(request, "ok")


def _count(request: Request, result: str) -> None:
    if not request.options.synthetic:
        telemetry.requests.labels(result).inc()


def trace_verdict(completion_id: str, choice: int, knowledge: Knowledge) -> None:
    if span := tracing.current.get():
        span.describe({"gen_ai.response.id": completion_id})
        attributes = {
            "gen_ai.evaluation.name": "knowsvc.confidence",
            "gen_ai.evaluation.score.value": knowledge.confidence,
            "gen_ai.evaluation.score.label": _SCORE_LABELS[knowledge.knows],
            "gen_ai.evaluation.explanation": knowledge.reason,
            "gen_ai.response.id": completion_id,
            "knowsvc.choice": choice,
            "knowsvc.action": knowledge.action,
            "knowsvc.task": knowledge.task,
            "knowsvc.threshold": knowledge.threshold,
            "knowsvc.calibrated": knowledge.calibrated,
            "knowsvc.release": knowledge.release,
            "knowsvc.review_id": knowledge.review_id,
        }
        span.add_event("gen_ai.evaluation.result", attributes)


class PassWatch:
    """One pass, from now until its end. A synthetic request's passes have spans, and are neither timed nor counted."""

    def __init__(self, name: str, *, is_synthetic: bool) -> None:
        self._name, self._is_synthetic = name, is_synthetic
        self._began = time.monotonic()
        parent = tracing.current.get()
        self._span = parent.child(f"{name} pass") if parent else None

    @contextmanager
    def starting(self) -> Iterator[None]:
        """What the block asks of an upstream, and what its tasks ask, belongs to this pass."""
        token = telemetry.current_pass.set(self._name)
        try:
            with tracing.within(self._span):
                yield
        finally:
            telemetry.current_pass.reset(token)

    def run(self, work: Awaitable[_T]) -> asyncio.Future[_T]:
        with self.starting():
            task = asyncio.ensure_future(work)
        task.add_done_callback(self._on_done)
        return task

    def end(self, failure: str | None = None) -> None:
        if not self._is_synthetic:
            telemetry.pass_seconds.labels(self._name).observe(time.monotonic() - self._began)
            if failure:
                telemetry.pass_failures.labels(self._name).inc()
        if self._span and failure:
            self._span.fail(failure)
        self.abandon()

    def abandon(self) -> None:
        if self._span:
            self._span.end()

    def _on_done(self, task: asyncio.Future[_T]) -> None:
        if task.cancelled():
            self.abandon()
        elif error := task.exception():
            self.end(type(error).__name__)
        else:
            result = task.result()
            self.end(result.failure if isinstance(result, PassResult) else None)
