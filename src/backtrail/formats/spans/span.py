"""One shape for the spans of OTLP, the SDKs' consoles, Phoenix and Jaeger."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple

from msgspec import Struct

from backtrail.formats.spans.attributes import attributes_of, identifier, lookup, unwrapped
from backtrail.formats.values import Object, as_object, embedded, first, objects, word

TRACE_ID = ("traceId", "trace_id", "traceID", "context.trace_id")
SPAN_ID = ("spanId", "span_id", "spanID", "context.span_id")
DETAILS = "gen_ai.client.inference.operation.details"
CHOICE = "gen_ai.choice"

_PARENT_ID = ("parentSpanId", "parent_span_id", "parentSpanID", "parent_id", "parentId")
_START = ("startTimeUnixNano", "start_time_unix_nano", "start_time", "startTime")
_END = ("endTimeUnixNano", "end_time_unix_nano", "end_time", "endTime")
_LOGGED = ("observedTimeUnixNano", "observed_time_unix_nano", "observed_timestamp")
_MOMENT = ("timeUnixNano", "time_unix_nano", "timestamp", *_LOGGED)
_LOG_FIELDS = {*_LOGGED, *_MOMENT[:2], "severityNumber", "severity_number", "eventName"}
_DROPPED = ("droppedAttributesCount", "dropped_attributes_count", "dropped_attributes")
_CONVERSATION = (
    *("gen_ai.conversation.id", "session.id", "gcp.vertex.agent.session_id"),
    *("traceloop.association.properties.session_id", "traceloop.association.properties.thread_id"),
)


class Event(NamedTuple):
    name: str
    fields: Object


class Span(Struct, eq=False):
    """A span, or a log record as a moment with one event."""

    record: Object
    trace: str
    id: str
    parent: str
    name: str
    start: float
    end: float
    attributes: Object
    events: list[Event]

    def get(self, *names: str) -> Any:
        return lookup(self.attributes, *names)

    def conversation(self) -> str:
        return word(self.get(*_CONVERSATION))

    def is_about_ai(self) -> bool:
        return not is_log_record(self.record) or self.events[0].name.startswith("gen_ai.")

    def openinference_kind(self) -> str:
        """Phoenix moves the kind out of the attributes."""
        kind = word(self.get("openinference.span.kind") or self.record.get("span_kind")).upper()
        return "" if kind.endswith(("INTERNAL", "CLIENT", "SERVER", "UNKNOWN")) else kind

    def lost_attributes(self) -> bool:
        return first(self.record, *_DROPPED) not in (None, 0, "0")

    def error(self) -> str | None:
        """What went wrong, perhaps in no words; None if nothing did."""
        status = self.record.get("status")
        fields = as_object(status) or self.record
        code = word(first(fields, "code", "status_code", "statusCode") or status).upper()
        if not (code == "2" or code.endswith("ERROR") or self.get("error") is True):
            return None
        raised = (word(event.fields.get("exception.message")) for event in self.events)
        message = word(first(fields, "message", "description", "status_message"))
        return message or next(filter(None, raised), "")


def is_log_record(record: Object) -> bool:
    named = "body" in record or "eventName" in record or "event_name" in record
    return named and not _LOG_FIELDS.isdisjoint(record)


def span_of(record: Object) -> Span:
    ids = record | as_object(record.get("context"))
    attributes = attributes_of(first(record, "attributes", "tags")) | {
        key.removeprefix("attributes."): value
        for key, value in record.items()
        if key.startswith("attributes.") and value not in (None, "NaN")  # An empty table cell.
    }
    references = [record.get("parentSpanContext"), record.get("parent"), record.get("references")]
    parents = (identifier(parent, *SPAN_ID) for value in references for parent in objects(value))
    start = _time(first(record, *_START, *_MOMENT))
    events = objects(embedded(first(record, "events", "span_events", "logs")))
    return Span(
        record,
        identifier(ids, *TRACE_ID),
        identifier(ids, *SPAN_ID, "id"),
        identifier(record, *_PARENT_ID) or next(parents, ""),
        word(first(record, "name", "operationName")),
        start,
        max(_time(first(record, *_END)), start + _time(record.get("duration"))),
        attributes,
        [_event(event) for event in ([record] if is_log_record(record) else events)],
    )


def spans_of(records: Iterable[Object]) -> list[Span]:
    """Each span once, with its log records among its events."""
    spans: dict[object, Span] = {}
    logged: dict[object, Span] = {}
    for number, span in enumerate(map(span_of, records)):
        if is_log_record(span.record):
            logged[(span.id, span.start, repr(span.events)) if span.start else number] = span
        elif span.get("logfire.span_type") != "pending_span":  # A notice that a span has begun.
            spans[(span.trace, span.id, span.start, span.name) if span.id else number] = span
    found = [*spans.values()]
    owners = {(span.trace, span.id): span for span in found if span.id}
    # Records whose span is not in the file stand in for it, until they hold a response.
    for log in sorted(filter(Span.is_about_ai, logged.values()), key=lambda log: log.start):
        owner = owners.get((log.trace, log.id))
        if owner and not _opens_another(owner, log.events[0]):
            owner.events += log.events
        else:
            found.append(log)
            owners[log.trace, log.id] = log
    for span in found:
        for event in span.events:
            if event.name in (DETAILS, "gen_ai.content.prompt", "gen_ai.content.completion"):
                span.attributes.update(event.fields)
    return found


def _opens_another(owner: Span, event: Event) -> bool:
    answered = is_log_record(owner.record) and owner.events[-1].name in (CHOICE, DETAILS)
    return answered and event.name != CHOICE


def _event(record: Object) -> Event:
    fields = attributes_of(first(record, "attributes", "fields"))
    name = first(record, "eventName", "event_name", "name") or first(fields, "event.name", "event")
    body = unwrapped(record.get("body"))
    return Event(word(name), fields | (as_object(embedded(body)) or _content(body)))


def _content(body: Any) -> Object:
    return {"content": body} if body and isinstance(body, str) else {}


def _time(value: Any) -> float:
    """A number in the file's own unit, or nanoseconds. Zero where there is none."""
    with suppress(ValueError, TypeError, OverflowError):
        if isinstance(value, list):
            seconds, nanoseconds = value
            return int(seconds) * 10**9 + int(nanoseconds)
        if isinstance(value, str) and not value.isdecimal():
            moment = datetime.fromisoformat(value)
            return round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1e6) * 1000
        number = value if isinstance(value, float) else int(value)
        return number if abs(number) < 2**64 else 0
    return 0
