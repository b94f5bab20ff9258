"""Traces of spans, in the OpenTelemetry GenAI and OpenInference conventions.

`exports` finds the spans and `span` gives them one shape. `activity` says what each records,
`nesting` puts them in order, and `transcript` keeps one copy of all that they repeat.
"""
