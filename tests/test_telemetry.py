"""Spans and metrics, as the real SDK receives them."""

import subprocess
import sys

import pytest
from opentelemetry import metrics, trace
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from retentive import NotFoundError, telemetry


@pytest.fixture
def sdk(monkeypatch):
    """Stands in for the global providers, which a process can set only once."""
    spans, reader, tracing = InMemorySpanExporter(), InMemoryMetricReader(), TracerProvider()
    tracing.add_span_processor(SimpleSpanProcessor(spans))
    monkeypatch.setattr(trace, "get_tracer", tracing.get_tracer)
    monkeypatch.setattr(metrics, "get_meter", MeterProvider([reader]).get_meter)
    monkeypatch.delenv(telemetry.CONTENT_VARIABLE, raising=False)
    telemetry._instruments.cache_clear()
    yield spans, reader
    telemetry._instruments.cache_clear()


def of(spans, operation):
    return [span for span in spans.get_finished_spans() if span.attributes["retentive.operation"] == operation]


def test_every_operation_is_reported_without_text_or_names(sdk, memory):
    (spans, reader), memory = sdk, memory.bind(tenant="kestrel-tenant", user="kestrel-user")
    memory.remember("Keeps a kestrel", pinned=True)
    with memory.before_run("Feed my kestrel", "kestrel-thread") as run:
        run.window()
        run.record([{"role": "assistant", "content": "The kestrel is fed."}])
    run.compact()
    hits = memory.search("kestrel")
    with pytest.raises(NotFoundError, match="kestrel") as raised:
        memory.forget("kestrel")
    memory.space.store.report("Feeding the kestrel", raised.value)
    memory.maintain()
    memory.erase()

    for operation in ("remember", "recall", "window", "fold", "search", "write", "upkeep", "erase"):
        assert of(spans, operation), operation
    (search,), (failed,) = of(spans, "search"), of(spans, "forget")
    assert (search.name, search.attributes["gen_ai.memory.record.count"]) == ("search_memory", len(hits))
    assert of(spans, "recall")[0].attributes["retentive.tokens"] == run.context.tokens > 0
    assert (failed.status.is_ok, failed.attributes["error.type"]) == (False, "NotFoundError")
    measured = reader.get_metrics_data()
    names = {metric.name.removeprefix("retentive.") for metric in measured.resource_metrics[0].scope_metrics[0].metrics}
    assert names == {"operation.duration", "tokens", "rows.written", "faults"}
    assert "kestrel" not in measured.to_json() + "".join(span.to_json() for span in spans.get_finished_spans())


def test_the_query_is_recorded_on_request_and_masked(sdk, open_memory, monkeypatch):
    monkeypatch.setenv(telemetry.CONTENT_VARIABLE, "true")
    memory = open_memory(redact=[r"PIN-\d+"])
    memory.search("kestrel PIN-1234")
    memory.context("kestrel PIN-1234")
    for operation in ("search", "recall"):
        query = of(sdk[0], operation)[0].attributes["gen_ai.memory.query.text"]
        assert "kestrel" in query and "1234" not in query


def test_opentelemetry_is_not_imported_for_an_application_that_does_not_use_it():
    code = """
import sys, retentive.cli
from retentive.telemetry import operation
with operation("recall") as recalling:
    recalling.tokens(1)
assert "opentelemetry" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)
