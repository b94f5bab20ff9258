"""Finding spans and log records in whatever an exporter or a backend wrapped around them."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from backtrail.formats.format import Part
from backtrail.formats.spans.span import SPAN_ID, TRACE_ID, is_log_record, span_of
from backtrail.formats.values import as_object

_OTLP = {"resourceSpans", "resource_spans", "resourceLogs", "resource_logs"}
_WRAPPERS = (
    *sorted(_OTLP),
    *("scopeSpans", "scope_spans", "instrumentationLibrarySpans", "instrumentation_library_spans"),
    *("scopeLogs", "scope_logs", "logRecords", "log_records"),
    *("batches", "spans", "data", "traces", "trace", "result"),
)
_METRICS = {"resourceMetrics", "resource_metrics"}
_TIMES = {"startTimeUnixNano", "start_time_unix_nano", "start_time", "startTime", "duration"}
_CONVENTIONS = ("gen_ai.operation.name", "gen_ai.input.messages", "openinference.span.kind")
# Other logs may carry a trace's ids too.
_OTHER_FORMATS = {"role", "message", "messages", "payload", "request", "response"}
_GLANCE = 20


def holds_spans(log: Any) -> bool:
    """Whether a list opens with spans of any kind: those about AI may come much later."""
    if not isinstance(log, list):
        return False
    return any(not _OTLP.isdisjoint(as_object(record)) for record in log[:_GLANCE]) or any(
        map(is_span, islice(unpacked(log), _GLANCE))
    )


def is_span(record: Any) -> bool:
    """Whether this is a span, or a log record that may belong to one."""
    if not isinstance(record, dict) or not _OTHER_FORMATS.isdisjoint(record):
        return False
    ids = record.keys() | as_object(record.get("context")).keys()
    if not ids.isdisjoint(TRACE_ID) and (not ids.isdisjoint(SPAN_ID) or "duration" in ids):
        return "attributes" in record or not _TIMES.isdisjoint(record) or is_log_record(record)
    attributes = as_object(record.get("attributes"))
    return is_log_record(record) or any(
        name in attributes or f"attributes.{name}" in record for name in _CONVENTIONS
    )


def unpacked(value: Any) -> Iterator[Any]:
    """The spans and log records in a value, and anything else that stands in their place."""
    pending = [iter([value])]
    while pending:
        for item in pending[-1]:
            if (inner := _contents(item)) is not None:
                pending.append(iter(inner))
                break
            yield item
        else:
            pending.pop()


def parts(record: Any) -> Iterator[Part]:
    """A run is a trace, or all the traces of one conversation."""
    for item in unpacked(record):
        if not is_span(item):
            yield Part("", item)
        elif (span := span_of(item)).trace or span.is_about_ai():
            yield Part(span.trace, item, span.conversation())


def _contents(value: Any) -> list[Any] | None:
    if isinstance(value, list):
        return value
    if not isinstance(value, dict) or not _OTHER_FORMATS.isdisjoint(value):
        return None
    inner = [value[key] for key in _WRAPPERS if isinstance(value.get(key), list | dict)]
    if inner:
        return None if is_span(value) and "spans" not in value else inner
    is_empty = value.keys() <= {"resource", "scope", "schemaUrl", "schema_url"}
    return [] if is_empty or not _METRICS.isdisjoint(value) else None
