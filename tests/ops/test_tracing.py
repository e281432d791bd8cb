"""A request's spans and its verdict, as a collector on loopback receives them over OTLP."""

import json
import logging
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
import httpx
import pytest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2, trace_service_pb2_grpc

from knowsvc.common.logs import JsonFormatter
from tests.support import servers, upstreams
from tests.support.chat import request
from tests.support.upstreams import piece, streamed, whole
from tests.support.webhooks import receiving

TRACE, PARENT = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
CALLER = {"traceparent": f"00-{TRACE}-{PARENT}-01", "tracestate": "shop=7"}
QUESTION, ANSWER = "What is the capital of Zembla?", "The capital of Zembla is Onhava."


@contextmanager
def serving(seen):
    """In front of an upstream. `seen` gains the headers of each request to that."""

    def handle(sent):
        seen.append(sent.headers)
        body = json.loads(sent.content)
        if body.get("user") == "unlucky":
            return httpx.Response(500, json={"error": {"message": f"Cannot parse {ANSWER}"}})
        if body.get("stream"):
            return streamed({"choices": [piece(ANSWER)]}, {"choices": [piece("", finish_reason="stop")]})
        return httpx.Response(200, json={"choices": [whole("Yes" if body["max_tokens"] == 1 else ANSWER)]})

    service = upstreams.fronting(None)
    service.engine.upstream._http._transport = httpx.MockTransport(handle)
    with servers.serving_here(service.engine, service.settings) as server:
        seen.clear()
        yield server


def ask(server, headers=CALLER, **fields):
    return server.http("POST", "/v1/chat/completions", headers=headers, json=request(QUESTION, **fields))


def attributes(holder):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in holder.attributes}


def spans_in(export):
    return [span for resource in export.resource_spans for scope in resource.scope_spans for span in scope.spans]


@contextmanager
def collecting(monkeypatch):
    """The spans and the log records, which are there once the block has ended."""
    spans, records = [], []
    with receiving() as traces, receiving() as logs:
        for signal, receiver in (("TRACES", traces), ("LOGS", logs)):
            monkeypatch.setenv(f"OTEL_EXPORTER_OTLP_{signal}_ENDPOINT", f"http://127.0.0.1:{receiver.server_port}")
        yield spans, records
    for body, _ in (*traces.received, *logs.received):
        assert b"Zembla" not in body and b"Onhava" not in body
    for body, _ in traces.received:
        spans += spans_in(trace_service_pb2.ExportTraceServiceRequest.FromString(body))
    for body, _ in logs.received:
        (resource,) = ExportLogsServiceRequest.FromString(body).resource_logs
        assert attributes(resource.resource)["service.name"] == "knowsvc"
        records += resource.scope_logs[0].log_records


@pytest.mark.parametrize("stream", [False, True])
def test_the_spans_and_the_verdict_arrive_under_the_callers_trace_with_no_text(monkeypatch, stream):
    seen = []
    with collecting(monkeypatch) as (spans, records), serving(seen) as server:
        response = ask(server, stream=stream, abstention={"mode": "flag", "sentences": True})
        server.http("GET", "/health")
    reply = upstreams.chunks_of(response)[-1] if stream else response.json()

    (root,) = [span for span in spans if span.parent_span_id.hex() == PARENT]
    passes = {span.name: span.span_id.hex() for span in spans if span.parent_span_id == root.span_id}
    assert {span.trace_id.hex() for span in spans} == {TRACE}
    assert len(spans) == 1 + len(passes) and passes.keys() >= {"direct pass", "meta pass"}
    assert (root.name, attributes(root)["http.route"]) == ("chat org/scripted", "/v1/chat/completions")
    parents = {headers["traceparent"] for headers in seen}
    assert parents >= {f"00-{TRACE}-{passes[name]}-01" for name in ("direct pass", "meta pass")}

    (record,), (event,) = records, root.events
    assert record.event_name == event.name == "gen_ai.evaluation.result"
    assert (record.trace_id, record.span_id) == (root.trace_id, root.span_id)
    verdict = attributes(record)
    assert verdict == attributes(event)
    assert verdict["gen_ai.evaluation.score.value"] == reply["choices"][0]["knowledge"]["confidence"]
    assert verdict["gen_ai.response.id"] == reply["id"]


def test_a_failure_has_its_type_and_not_its_message_and_an_unsampled_trace_sends_nothing(monkeypatch):
    with collecting(monkeypatch) as (spans, records), serving([]) as server:
        assert ask(server, headers={}, user="unlucky").status_code == 502
        ask(server, headers={"traceparent": f"00-{TRACE}-{PARENT}-00"}).raise_for_status()
    (root,) = [span for span in spans if not span.parent_span_id]
    assert (attributes(root)["error.type"], root.status.code) == ("502", root.status.STATUS_CODE_ERROR)
    assert {span.trace_id for span in spans} == {root.trace_id} and records == []


def test_spans_go_over_grpc_too(monkeypatch):
    spans = []

    class Collector(trace_service_pb2_grpc.TraceServiceServicer):
        def Export(self, export, _):
            spans.extend(spans_in(export))
            return trace_service_pb2.ExportTraceServiceResponse()

    collector = grpc.server(ThreadPoolExecutor(1))
    trace_service_pb2_grpc.add_TraceServiceServicer_to_server(Collector(), collector)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{collector.add_insecure_port('127.0.0.1:0')}")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")
    monkeypatch.setenv("OTEL_LOGS_EXPORTER", "none")
    collector.start()
    try:
        with serving([]) as server:
            ask(server).raise_for_status()
    finally:
        collector.stop(None).wait()
    assert [event.name for span in spans for event in span.events] == ["gen_ai.evaluation.result"]


@pytest.mark.parametrize("protocol", [None, "pigeon"])
def test_with_no_exporter_the_callers_trace_still_reaches_the_upstream_and_the_log(caplog, monkeypatch, protocol):
    if protocol:
        monkeypatch.setenv("OTEL_TRACES_EXPORTER", "otlp")
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", protocol)
    caplog.set_level(logging.DEBUG, "knowsvc.verdicts")
    monkeypatch.setattr(caplog.handler, "formatter", JsonFormatter())
    seen = []
    with serving(seen) as server:
        ask(server, stream=True).raise_for_status()
        assert {(each["traceparent"], each["tracestate"]) for each in seen} == {tuple(CALLER.values())}
        seen.clear()
        for headers in ({}, {"traceparent": f"00-{'0' * 32}-{PARENT}-01"}, {"traceparent": "Zembla"}):
            ask(server, headers).raise_for_status()
        assert seen and not any("traceparent" in each for each in seen)
    lines = [line for line in map(json.loads, caplog.text.splitlines()) if line["message"] == "verdict"]
    assert [line.get("trace_id") for line in lines] == [TRACE, None, None, None]
    assert ("Tracing is off: OTEL_EXPORTER_OTLP_PROTOCOL must be" in caplog.text) == bool(protocol)


def test_the_sdk_is_not_loaded_unless_it_is_asked_for():
    code = "import sys, knowsvc.entrypoints.api.app; sys.exit('opentelemetry.sdk' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=servers.ROOT)
