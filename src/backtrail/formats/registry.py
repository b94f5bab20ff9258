"""The formats that Backtrail reads, and telling them apart by content."""

from functools import cache
from typing import Any

from backtrail.formats import plugins
from backtrail.formats.format import Format
from backtrail.formats.readers import (
    agentdojo,
    anthropic,
    contents,
    decisions,
    openai,
    openinference,
    otel_genai,
    responses,
    tau_bench,
)
from backtrail.formats.readers.atif import trajectory as atif
from backtrail.formats.readers.claude import stream as claude_stream
from backtrail.formats.readers.claude import transcript as claude_code
from backtrail.formats.readers.codex import rollout as codex
from backtrail.formats.readers.codex import stream as codex_exec
from backtrail.formats.readers.hermes import log as hermes
from backtrail.formats.readers.inspect import log as inspect
from backtrail.formats.readers.langchain import log as langchain
from backtrail.formats.readers.openclaw import transcript as openclaw

# The first that recognises a log reads it, so the most general comes last.
_BUILT_IN = [
    Format.of("backtrail-guard", decisions),
    Format.of("atif", atif),
    Format.of("contents", contents),
    Format.of("inspect", inspect),
    Format.of("tau-bench", tau_bench),
    Format.of("openinference", openinference),
    Format.of("otel-genai", otel_genai),
    Format.of("claude-stream", claude_stream),
    Format.of("claude-code", claude_code),
    Format.of("codex", codex),
    Format.of("codex-exec", codex_exec),
    Format.of("openclaw", openclaw),
    Format.of("hermes", hermes),
    Format.of("langchain", langchain),
    Format.of("agentdojo", agentdojo),
    Format.of("openai-responses", responses),
    Format.of("anthropic", anthropic),
    Format.of("openai", openai),
]


@cache
def formats() -> list[Format]:
    """Installed readers go first: their logs may also pass for one of the general formats."""
    return [*(plugin.format for plugin in plugins.installed()), *_BUILT_IN]


def detect(log: Any) -> Format | None:
    return next((format for format in formats() if format.detect(log)), None)


def named(name: str) -> Format | None:
    return next((format for format in formats() if format.name == name), None)


def unknown_format() -> str:
    return f"not an agent log in a known format ({', '.join(f.name for f in formats())})"
