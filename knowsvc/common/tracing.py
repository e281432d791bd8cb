"""The trace that the current request belongs to. Nothing here needs OpenTelemetry's SDK, which `otlp.py` adds."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal

Attributes = Mapping[str, str | float | bool | None]

# W3C Trace Context. An id of zeros is invalid.
_TRACEPARENT = re.compile(r"(?!ff)[0-9a-f]{2}-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}")
_TRACESTATE = re.compile(r"[ -~]{1,512}")


class Span:
    """The caller's own span, which a server that exports nothing only passes on."""

    def __init__(self, headers: Mapping[str, str]) -> None:
        # They make it the parent of a request to another server.
        self.headers = headers

    @property
    def ids(self) -> dict[str, str]:
        _, trace_id, span_id, _ = self.headers["traceparent"].split("-")
        return {"trace_id": trace_id, "span_id": span_id}

    def child(self, name: str) -> "Span":
        return self

    def describe(self, attributes: Attributes, name: str | None = None) -> None:
        """An attribute whose value is None is left out."""

    def add_event(self, name: str, attributes: Attributes) -> None:
        """Add an event at the present time."""

    def fail(self, error_type: str) -> None:
        """Mark the span as failed. Only the error's type is kept, since its message may quote a request."""

    def end(self) -> None:
        """Ending it again does nothing."""


current: ContextVar[Span | None] = ContextVar("span", default=None)


def callers_span(headers: Mapping[str, str]) -> Span | None:
    """The span that a request's headers name. Malformed ones are ignored, as the standard asks."""
    parent, state = headers.get("traceparent", ""), headers.get("tracestate", "")
    if not _TRACEPARENT.fullmatch(parent):
        return None
    if _TRACESTATE.fullmatch(state):
        return Span({"traceparent": parent, "tracestate": state})
    return Span({"traceparent": parent})


@contextmanager
def within(span: Span | None) -> Iterator[None]:
    """Make it the current span of the block, and of each task that the block starts."""
    token = current.set(span)
    try:
        yield
    finally:
        current.reset(token)


def outgoing_headers() -> Mapping[str, str]:
    span = current.get()
    return span.headers if span else {}


def is_exported(signal: Literal["traces", "logs"]) -> bool:
    """Whether OpenTelemetry's own variables ask for this signal to be sent over OTLP."""
    if os.environ.get("OTEL_SDK_DISABLED", "").lower() == "true":
        return False
    if exporters := os.environ.get(f"OTEL_{signal.upper()}_EXPORTER"):
        return "otlp" in exporters
    endpoints = ("OTEL_EXPORTER_OTLP_ENDPOINT", f"OTEL_EXPORTER_OTLP_{signal.upper()}_ENDPOINT")
    return any(map(os.environ.get, endpoints))
