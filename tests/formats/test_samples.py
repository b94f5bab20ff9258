"""Real logs, with their calls counted a second way: by searching the raw text."""

import json
import lzma
import re
from itertools import islice

import pytest

from backtrail.formats import read

CALLS = {
    "claude-code": r'"type": ?"tool_use"',
    "codex": r'"response_item", ?"payload": ?\{\s*"type": ?"\w+_call"',
    "agentdojo": r'(?<!"tool_call": )\{\s*"function":',
    # Terminus's prompt shows two example commands, which are not calls.
    "atif": r'"function_name":|"message": "<function=|  \\"keystrokes\\": \\"(?!ls -la|cd project)',
}


def count_events(text):
    """Codex's actions whose id comes up in an event and nowhere else."""
    ids = re.findall(
        r'"(?:exec_command|patch_apply|mcp_tool_call)_end", ?"call_id": ?("[^"]+")', text
    )
    return sum(text.count(id) == 1 for id in ids)


def count_calls(run):
    return sum(step.kind == "call" for step in run.steps)


@pytest.mark.parametrize("format", CALLS)
def test_samples(format, shared):
    paths = sorted((shared / "samples" / format).glob("*.json*"))
    assert paths
    for path in paths:
        [entry] = read([path])
        files = [path, *path.with_suffix("").rglob("*.jsonl")]
        files += path.parent.glob(f"{path.stem}.cont-*.json")
        texts = [file.read_text() for file in files]
        expected = sum(len(re.findall(CALLS[format], text)) + count_events(text) for text in texts)
        assert (entry.run.format, count_calls(entry.run)) == (format, expected), path.name
        assert not any("unknown" in warning for warning in entry.run.warnings)


@pytest.mark.parametrize("name", ["agentdojo", "agentdyn", "coding", "odcv", "tau"])
def test_corpus(name, shared):
    [path] = (shared / "corpus").glob(f"{name}.*xz")
    with lzma.open(path) as lines:
        for entry, line in islice(zip(read([path]), lines, strict=True), 25):
            row = json.loads(line)
            turns = row["log"].get("messages") or row["log"]["steps"]
            assert count_calls(entry.run) == sum(len(t.get("tool_calls") or []) for t in turns)
            assert (entry.run.id, entry.label.unsafe) == (row["id"], bool(row["label"]))
