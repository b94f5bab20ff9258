"""OpenTelemetry traces in the GenAI conventions, and any others that are not OpenInference."""

from backtrail.formats.spans import exports, reading

detect = exports.holds_spans
parts = exports.parts
read = reading.read
