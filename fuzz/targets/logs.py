"""Every reader: from a file's bytes to the verdict, the report's transcript and the records."""

import gzip
import io
import json
import sqlite3
import zipfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import msgspec
from formats.every_format import LOGS, records_of

from backtrail import formats
from backtrail.explaining.transcript import transcript_of
from backtrail.formats.records import Record
from backtrail.guard.replaying import replay_run
from backtrail.scanning.records.observing import observe
from backtrail.scanning.scanner import Result, links_in
from backtrail.trajectory import Trajectory
from fuzz import SOURCE
from fuzz.mutating import Mutator, documents
from fuzz.oracles import SWALLOWED, require, scanned, scanner
from fuzz.seeds import as_lines, samples

_MOST_JUDGED = 3


def seeds() -> Iterator[bytes]:
    yield from (as_lines(records_of(log)) for log in LOGS.values())
    yield from samples(SOURCE / "examples")
    yield formats.encode(formats.Entry(formats.parse(LOGS["openai"])))
    yield as_lines([{"id": "a", "label": 1, "log": LOGS["openai"]}])
    yield gzip.compress(as_lines([LOGS["openai"]]), mtime=0)
    yield from (_archive(), _database())


def mutate(data: bytes, mutator: Mutator) -> bytes:
    if data.startswith((b"PK", b"SQLite", b"\x1f\x8b")):
        return mutator.overwritten(data)
    return mutator.lines(data)


def check(data: bytes, folder: Path) -> None:
    (path := folder / "log.json").write_bytes(data)
    pieces = list(formats.read([path]))
    require(pieces, "a file that was named is passed over in silence")
    for entry in [it for it in pieces if isinstance(it, formats.Entry)][:_MOST_JUDGED]:
        converted = formats.RawLog("", (Record("", 0, formats.encode(entry).rstrip()),))
        require(formats.load(converted) == entry, "a converted run reads back as another")
        # What follows costs much more than reading, so only some inputs get it.
        if len(data) % 3 == 0:
            result = scanned(entry)
            if isinstance(entry.run, Trajectory) and len(data) % 12 == 0:
                _show_and_replay(entry, result)
    if len(data) % 3 == 1:
        msgspec.json.encode(formats.parse_all(documents(data)))


def _show_and_replay(entry: formats.Entry, result: Result) -> None:
    # Tracing takes a millisecond for each claim, which would pass for a hang.
    is_short = sum(len(step.text) for step in entry.run.steps) < 10_000
    transcript_of(entry, links_in(result), pii=True, traced=is_short)
    msgspec.json.encode(observe(entry.run, result.findings, pii=False))
    replay = msgspec.json.encode(replay_run(entry.run, scanner().judge)).decode()
    require(not SWALLOWED.search(replay), replay)


def _archive() -> bytes:
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        members = {"header": LOGS["inspect"], "samples/1_epoch_1": LOGS["inspect"]["samples"][0]}
        for name, value in members.items():
            archive.writestr(zipfile.ZipInfo(f"{name}.json"), json.dumps(value), 8)
    return buffer.getvalue()


def _database() -> bytes:
    rows = [("a", json.dumps(it), "2025-01-01") for it in records_of(LOGS["openai-responses"])]
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("PRAGMA page_size = 512")
        connection.execute("CREATE TABLE agent_messages (session_id, message_data, created_at)")
        connection.executemany("INSERT INTO agent_messages VALUES (?, ?, ?)", rows)
        connection.commit()
        return connection.serialize()
