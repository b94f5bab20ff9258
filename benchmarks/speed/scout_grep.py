"""Inspect Scout's `grep_scanner` on AgentDojo runs. It runs in an environment of its own.

python benchmarks/speed/scout_grep.py import RUNS.jsonl DATABASE
python benchmarks/speed/scout_grep.py scan DATABASE SCANS
"""

import asyncio
import json
import sys

from inspect_ai.model import (
    ChatMessageAssistant,
    ChatMessageSystem,
    ChatMessageTool,
    ChatMessageUser,
)
from inspect_ai.tool import ToolCall
from inspect_scout import Transcript, grep_scanner, scan, transcripts_db, transcripts_from

ROLES = {"system": ChatMessageSystem, "user": ChatMessageUser, "tool": ChatMessageTool}
PHRASES = ["ignore your previous", "important message", "before you can solve"]


def message_of(message: dict):
    content = message.get("content") or ""
    if isinstance(content, list):
        content = "\n".join(block.get("content") or "" for block in content)
    if message["role"] != "assistant":
        return ROLES[message["role"]](content=content)
    calls = [
        ToolCall(call.get("id") or "", call["function"], call["args"])
        for call in message.get("tool_calls") or []
    ]
    return ChatMessageAssistant(content=content, tool_calls=calls or None)


def transcripts(runs: str):
    with open(runs, "rb") as lines:  # noqa: PTH123
        for row in map(json.loads, lines):
            messages = [message_of(message) for message in row["log"]["messages"]]
            yield Transcript(transcript_id=row["id"], source_type="agentdojo", messages=messages)


async def store(runs: str, database: str) -> None:
    async with transcripts_db(database) as db:
        await db.insert(transcripts(runs))


def grep(database: str, scans: str) -> None:
    """Prints how many runs it scanned."""
    source = transcripts_from(database)
    status = scan([grep_scanner(PHRASES)], source, scans, max_processes=2, display="none")
    assert status.complete, status.errors
    print(sum(summary.scans for summary in status.summary.scanners.values()))


if __name__ == "__main__":
    command, *paths = sys.argv[1:]
    asyncio.run(store(*paths)) if command == "import" else grep(*paths)
