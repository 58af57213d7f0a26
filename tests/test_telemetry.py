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
from retentive.adapters import Change, file_tree, key_value_store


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


def last(spans):
    """Returns the latest memory span's name, record id and record count."""
    span = [span for span in spans.get_finished_spans() if "gen_ai.operation.name" in span.attributes][-1]
    spans.clear()
    return span.name, *(span.attributes.get(f"gen_ai.memory.record.{name}") for name in ("id", "count"))


def test_each_memory_operation_has_the_conventions_span_with_its_record(sdk, memory):
    spans, id = sdk[0], memory.remember("Keeps a kestrel").id
    assert last(spans) == ("upsert_memory", id, 1)
    memory.update(id, "Keeps an owl")
    assert last(spans) == ("update_memory", id, 1)
    memory.get(id)
    assert last(spans) == ("search_memory", id, 1)
    memory.versions(id)
    assert last(spans) == ("search_memory", None, 2)
    memory.forget(id)
    assert last(spans) == ("delete_memory", id, 1)
    memory.forget(memory.remember_many(["One", "Two"]))
    assert last(spans) == ("delete_memory", None, 2)
    memory.thread("t").add({"role": "user", "content": "A hawk", "id": "named-by-the-caller"})
    ref = memory.search("hawk")[0].ref
    memory.forget("named-by-the-caller")
    assert last(spans) == ("delete_memory", ref, 1)


def test_files_and_items_have_spans_too(sdk, memory):
    spans, files, items = sdk[0], file_tree(memory, "/memories"), key_value_store(memory)
    files.create("/memories/a", "One")
    assert last(spans) == ("create_memory", id := memory.get(key="/memories/a").id, 1)
    for act, name in [
        (lambda: files.edit("/memories/a", str.upper), "update_memory"),
        (lambda: files.rename("/memories/a", "/memories/b"), "update_memory"),
        (lambda: files.read("/memories/b"), "search_memory"),
        (lambda: files.delete("/memories/b"), "delete_memory"),
    ]:
        act()
        assert last(spans) == (name, id, 1)
    items.change([Change(("n",), "k", {"a": 1}, str, None)])
    name, id, count = last(spans)
    assert (name, count) == ("upsert_memory", 1)
    items.search(("n",), None, "a", 5)
    assert last(spans) == ("search_memory", None, 1)
    items.change([Change(("n",), "k", None, str, None)])
    assert last(spans) == ("delete_memory", id, 1) and id


def test_a_store_on_a_server_gives_a_clients_spans(sdk, memory, open_memory, postgres):
    for store, kind in ((memory, "INTERNAL"), (open_memory(postgres.url()), "CLIENT")):
        store.forget(id := store.remember("Keeps a kestrel").id)
        span = of(sdk[0], "forget")[-1]
        assert (span.kind.name, span.attributes["gen_ai.memory.record.id"]) == (kind, id)
        assert ("server.address" in span.attributes) == ("server.port" in span.attributes) == (kind == "CLIENT")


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
