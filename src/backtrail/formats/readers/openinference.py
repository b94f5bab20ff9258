"""OpenTelemetry traces in the OpenInference conventions. They are read as all traces are."""

from typing import Any

from backtrail.formats.spans import exports, reading
from backtrail.formats.spans.attributes import lookup
from backtrail.formats.values import as_object, first, objects

parts = exports.parts
read = reading.read

_KIND = "openinference.span.kind"


def detect(log: Any) -> bool:
    return exports.holds_spans(log) and any(map(_has_kind, exports.unpacked(log)))


def _has_kind(record: Any) -> bool:
    record = as_object(record)
    attributes = first(record, "attributes", "tags")
    if isinstance(attributes, list):
        return any(pair.get("key") == _KIND for pair in objects(attributes))
    # Phoenix moves the kind out of the attributes.
    in_phoenix = record.get("span_kind") in ("LLM", "TOOL", "AGENT", "CHAIN")
    return in_phoenix or bool(lookup(record, f"attributes.{_KIND}"))
