"""OpenTelemetry spans and metrics. docs/telemetry.md lists them.

Only names chosen in the code, numbers, the ids that the store made and its server's address are recorded, unless the
application opts in to content.
"""

import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlsplit

if TYPE_CHECKING:
    from opentelemetry.metrics import Counter, Histogram
    from opentelemetry.trace import Span, Tracer

CONTENT_VARIABLE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
_CONTENT_ON_SPANS = ("true", "span_only", "span_and_event")
_GEN_AI_NAMES = {
    "recall": "search_memory",
    "search": "search_memory",
    "read": "search_memory",
    "create": "create_memory",
    "update": "update_memory",
    "remember": "upsert_memory",
    "forget": "delete_memory",
    "erase": "delete_memory",
}
"""The GenAI conventions' names for the operations that have one."""
_SECONDS = [0.001 * 2**power for power in range(17)]
_TOKENS = [2**power for power in range(4, 21)]


class _Instruments(NamedTuple):
    tracer: "Tracer"
    duration: "Histogram"
    tokens: "Histogram"
    rows: "Counter"
    faults: "Counter"


class Operation:
    """An operation in progress. With no span, it records nothing."""

    def __init__(self, span: "Span | None", labels: dict[str, str]) -> None:
        self._span, self._labels = span, labels

    def records(self, count: int) -> None:
        """Records how many memories were found, or are to be changed."""
        if self._span:
            self._span.set_attribute("gen_ai.memory.record.count", count)

    def acted_on(self, ids: Sequence[str]) -> None:
        """Records how many memories were acted on, and the id if there was only one.

        The ids must be the store's own. One that a caller gave may be anyone's text.
        """
        self.records(len(ids))
        if self._span and len(ids) == 1:
            self._span.set_attribute("gen_ai.memory.record.id", ids[0])

    def tokens(self, count: int) -> None:
        """Records the size of what was built for a model."""
        if self._span:
            self._span.set_attribute("retentive.tokens", count)
            _instruments().tokens.record(count, self._labels)

    def query(self, text: Callable[[], str]) -> None:
        """Records what was searched for, only if the application has opted in to content."""
        if self._span and self._span.is_recording() and os.getenv(CONTENT_VARIABLE, "").lower() in _CONTENT_ON_SPANS:
            self._span.set_attribute("gen_ai.memory.query.text", text())


@contextmanager
def operation(name: str, job: str | None = None, *, store: str = "") -> Iterator[Operation]:
    """Traces and times a block, or a function that it decorates.

    `job` says which part of background maintenance it is. `store` is the location of the store that a memory operation
    uses: if that is on a server, the span is a client's.
    """
    if not _in_use():
        yield Operation(None, {})
        return
    from opentelemetry.trace import SpanKind, StatusCode

    labels = {"retentive.operation": name} | ({"retentive.job": job} if job else {})
    if standard := _GEN_AI_NAMES.get(name):
        labels["gen_ai.operation.name"] = standard
    instruments, started = _instruments(), time.perf_counter()
    on_server = "://" in store and not store.lower().startswith("file:")
    # An error's message and traceback may quote a user's text or name, so only its class is recorded.
    with instruments.tracer.start_as_current_span(
        standard or f"retentive.{name}",
        kind=SpanKind.CLIENT if on_server else SpanKind.INTERNAL,
        attributes={**labels, **_database_server(store)},
        record_exception=False,
        set_status_on_exception=False,
    ) as span:
        try:
            yield Operation(span, labels)
        except Exception as error:
            labels = labels | {"error.type": type(error).__qualname__}
            span.set_attributes(labels)
            span.set_status(StatusCode.ERROR)
            raise
        finally:
            instruments.duration.record(time.perf_counter() - started, labels)


def count_rows(count: int) -> None:
    """Counts rows that were committed."""
    if _in_use():
        _instruments().rows.add(count)


def count_fault(error: BaseException) -> None:
    """Counts a fault that was survived."""
    if _in_use():
        _instruments().faults.add(1, {"error.type": type(error).__qualname__})


def _database_server(location: str) -> dict[str, str | int]:
    """Returns the host and port in a PostgreSQL URL. An object store's URL names a bucket, which is no server."""
    with suppress(ValueError):  # a list of hosts
        if location.lower().startswith("postgres") and (url := urlsplit(location)).hostname:
            return {"server.address": url.hostname, "server.port": url.port or 5432}
    return {}


def _in_use() -> bool:
    # An application cannot set up an exporter without importing OpenTelemetry. The others are spared that import.
    return "opentelemetry" in sys.modules


@cache
def _instruments() -> _Instruments:
    """Returns the instruments, which also follow providers that the application sets up later."""
    from opentelemetry import metrics, trace

    meter = metrics.get_meter("retentive")
    return _Instruments(
        trace.get_tracer("retentive"),
        meter.create_histogram(
            "retentive.operation.duration", "s", "Time taken", explicit_bucket_boundaries_advisory=_SECONDS
        ),
        meter.create_histogram(
            "retentive.tokens", "{token}", "Size of a block or a window", explicit_bucket_boundaries_advisory=_TOKENS
        ),
        meter.create_counter("retentive.rows.written", "{row}", "Rows committed, deletions included"),
        meter.create_counter("retentive.faults", "{fault}", "Faults that were survived"),
    )
