"""The formats that Backtrail reads, and telling them apart by content."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from msgspec import Struct

from backtrail.formats.builder import RunBuilder
from backtrail.formats.readers import (
    agentdojo,
    anthropic,
    atif,
    claude_code,
    claude_subagents,
    codex,
    contents,
    openai,
)


class Format(Struct, frozen=True):
    """A log is a decoded JSON value; for a line-based format, the list of its records."""

    name: str
    detect: Callable[[Any], bool]
    """Whether a log is in this format. It may be asked about any JSON value."""
    read: Callable[[Any, RunBuilder], None]
    companions: Callable[[Path], list[Path]] | None = None
    """Other files whose records belong to the run in this one."""


# The first that recognises a log reads it, so the most general comes last.
FORMATS = [
    Format("atif", atif.detect, atif.read),
    Format("contents", contents.detect, contents.read),
    Format("claude-code", claude_code.detect, claude_code.read, claude_subagents.subagent_files),
    Format("codex", codex.detect, codex.read),
    Format("agentdojo", agentdojo.detect, agentdojo.read),
    Format("anthropic", anthropic.detect, anthropic.read),
    Format("openai", openai.detect, openai.read),
]


def detect(log: Any) -> Format | None:
    return next((format for format in FORMATS if format.detect(log)), None)


def unknown_format() -> str:
    return f"not an agent log in a known format ({', '.join(f.name for f in FORMATS)})"
