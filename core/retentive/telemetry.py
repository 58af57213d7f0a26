"""OpenTelemetry spans and metrics. docs/telemetry.md lists them.

Only names chosen in the code and numbers are recorded, unless the application opts in to content.
"""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from opentelemetry.metrics import Counter, Histogram
    from opentelemetry.trace import Span, Tracer

CONTENT_VARIABLE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
_CONTENT_ON_SPANS = ("true", "span_only", "span_and_event")
_GEN_AI_NAMES = {
    "recall": "search_memory",
    "search": "search_memory",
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
        """Records how many memories were found or stored."""
        if self._span:
            self._span.set_attribute("gen_ai.memory.record.count", count)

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
def operation(name: str, job: str | None = None) -> Iterator[Operation]:
    """Traces and times a block, or a function that it decorates. `job` says which part of upkeep it is."""
    if not _in_use():
        yield Operation(None, {})
        return
    from opentelemetry.trace import StatusCode

    labels = {"retentive.operation": name} | ({"retentive.job": job} if job else {})
    if standard := _GEN_AI_NAMES.get(name):
        labels["gen_ai.operation.name"] = standard
    instruments, started = _instruments(), time.perf_counter()
    # An error's message and traceback may quote a user's text or name, so only its class is recorded.
    with instruments.tracer.start_as_current_span(
        standard or f"retentive.{name}", attributes=labels, record_exception=False, set_status_on_exception=False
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
