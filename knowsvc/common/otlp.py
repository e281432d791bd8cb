"""Export spans and events with OpenTelemetry's SDK. Its providers are our own, so vLLM's tracing is left alone."""

import os
from importlib.metadata import entry_points
from typing import Any

from opentelemetry import trace
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from knowsvc import __version__
from knowsvc.common.tracing import Attributes, Span, is_exported
from knowsvc.errors import KnowsvcError

_EXPORTERS = {"http/protobuf": "otlp_proto_http", "grpc": "otlp_proto_grpc"}
_PROPAGATOR = TraceContextTextMapPropagator()


class Exporter:
    """Sends to a collector in batches, from threads of its own, so one that is down delays no request."""

    def __init__(self) -> None:
        ours = Resource.create({"service.name": "knowsvc", "service.version": __version__})
        resource = ours.merge(OTELResourceDetector().detect())
        self._spans, self._events = TracerProvider(resource=resource), LoggerProvider(resource=resource)
        self._spans.add_span_processor(BatchSpanProcessor(_exporter_of("traces")))
        if is_exported("logs"):
            self._events.add_log_record_processor(BatchLogRecordProcessor(_exporter_of("logs")))
        self.tracer = self._spans.get_tracer("knowsvc", __version__)
        self.events = self._events.get_logger("knowsvc", __version__)

    def start_request(self, name: str, caller: Span | None) -> Span:
        context = _PROPAGATOR.extract(caller.headers if caller else {})
        return _ExportedSpan(self, self.tracer.start_span(name, context, trace.SpanKind.SERVER))

    def close(self) -> None:
        """Send what still waits."""
        self._spans.shutdown()
        self._events.shutdown()


class _ExportedSpan(Span):
    def __init__(self, exporter: Exporter, span: trace.Span) -> None:
        self._exporter, self._span = exporter, span
        self._context = trace.set_span_in_context(span)
        headers: dict[str, str] = {}
        _PROPAGATOR.inject(headers, self._context)
        super().__init__(headers)

    def child(self, name: str) -> Span:
        return _ExportedSpan(self._exporter, self._exporter.tracer.start_span(name, self._context))

    def describe(self, attributes: Attributes, name: str | None = None) -> None:
        self._span.set_attributes(_given(attributes))
        if name:
            self._span.update_name(name)

    def add_event(self, name: str, attributes: Attributes) -> None:
        """The conventions want a log record. It is on the span too, for the backends that take only traces."""
        if self._span.is_recording():
            self._span.add_event(name, _given(attributes))
            self._exporter.events.emit(event_name=name, attributes=_given(attributes), context=self._context)

    def fail(self, error_type: str) -> None:
        if self._span.is_recording():
            self._span.set_attribute("error.type", error_type)
            self._span.set_status(trace.StatusCode.ERROR)

    def end(self) -> None:
        if self._span.is_recording():
            self._span.end()


def _given(attributes: Attributes) -> dict[str, str | float | bool]:
    return {name: value for name, value in attributes.items() if value is not None}


def _exporter_of(signal: str) -> Any:
    own, general = f"OTEL_EXPORTER_OTLP_{signal.upper()}_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL"
    variable = own if os.environ.get(own) else general
    protocol = os.environ.get(variable) or "http/protobuf"
    if protocol not in _EXPORTERS:
        raise KnowsvcError(f"{variable} must be {' or '.join(_EXPORTERS)}")
    installed = entry_points(group=f"opentelemetry_{signal}_exporter")
    if _EXPORTERS[protocol] not in installed.names:
        raise ImportError(f"OpenTelemetry's exporter for {protocol} is not installed")
    return installed[_EXPORTERS[protocol]].load()()
