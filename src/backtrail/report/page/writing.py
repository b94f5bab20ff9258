"""Gathering runs into a page, holding only their summaries in memory.

The page carries its data as gzipped JSON in base64, so that no text from a log is ever markup.
An index lists the runs; their results and transcripts are in chunks, unpacked when opened.
"""

import base64
import gzip
import hashlib
import shutil
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import msgspec
from msgspec import Struct

from backtrail.explaining import Explanation
from backtrail.explaining.transcript import Heat, transcript_of
from backtrail.files import PathLike, atomic_write, writing_to
from backtrail.findings import PLANTED, Finding
from backtrail.formats import Entry
from backtrail.judges import DEFAULT_THRESHOLD
from backtrail.outputs import Output, check_output
from backtrail.policy import load_policy
from backtrail.privacy import Redaction
from backtrail.report.page import template
from backtrail.scanning import Result, Scanner
from backtrail.scanning.records.observing import case_ids
from backtrail.scanning.scanner import links_in
from backtrail.taxonomy import Taxonomy
from backtrail.trajectory import Trajectory

VERSION = 1
_CHUNK_BYTES = 1 << 20
# Past this, a browser is slow to open the page, so runs with nothing to see lose their transcripts.
_ROOM_BYTES = 150 << 20
_TASK_WIDTH = 200


class _Step(Struct):
    kind: str
    text: str


class _Run(Struct):
    steps: list[_Step]


class _Log(Struct):
    run: _Run


class _Transcript(Struct):
    log: _Log


class Page:
    def __init__(self, path: PathLike, taxonomy: Taxonomy, threshold: float) -> None:
        check_output(path, Output.REPORT)
        self.left_out = 0
        self._path = Path(path)
        self._taxonomy, self._threshold = taxonomy, threshold
        self._rows: list[dict[str, Any]] = []
        self._worst: dict[str, Finding] = {}
        self._counts: Counter[str] = Counter()
        self._chunks = TemporaryFile()  # noqa: SIM115
        self._written = 0
        self._chunk: list[bytes] = []
        self._chunk_size = 0
        self._digest = hashlib.sha256()

    def add(self, result: Result, transcript: bytes, cases: tuple[str, ...]) -> None:
        task = _task_in(transcript)
        if self._chunks.tell() > _ROOM_BYTES and result.verdict == "safe" and not result.exposed:
            self.left_out, transcript = self.left_out + 1, b""
        for finding in result.findings:
            self._counts[finding.fingerprint] += 1
            if finding.score > self._worst.setdefault(finding.fingerprint, finding).score:
                self._worst[finding.fingerprint] = finding
        at = self._written, len(self._chunk)
        more = {"task": task, "at": at, "has_log": bool(transcript), "cases": cases}
        self._rows.append(_row(result) | more)
        self._chunk.append(
            b'{"result":%b,"transcript":%b}' % (msgspec.json.encode(result), transcript or b"null")
        )
        self._digest.update(self._chunk[-1])
        self._chunk_size += len(self._chunk[-1])
        if self._chunk_size >= _CHUNK_BYTES:
            self._close_chunk()

    def write(self, explanation: Explanation | None = None) -> None:
        """With an explanation, the page opens on it, in the first run."""
        self._close_chunk()
        index = _block("index", msgspec.json.encode(self._index(explanation)))
        with writing_to(self._path), self._chunks, atomic_write(self._path) as file:
            file.write(template.opening(index))
            self._chunks.seek(0)
            shutil.copyfileobj(self._chunks, file)

    def _close_chunk(self) -> None:
        if self._chunk:
            self._chunks.write(_block(f"chunk-{self._written}", b"[%b]" % b",".join(self._chunk)))
            self._written, self._chunk, self._chunk_size = self._written + 1, [], 0

    def _index(self, explanation: Explanation | None) -> dict[str, Any]:
        shown = "fingerprint", "kind", "title", "summary", "score", "diagnosis"
        return {
            "backtrail_report": VERSION,
            "made": datetime.now(UTC).isoformat(timespec="seconds"),
            # Names the report in the browser, so that marks outlive a repeat of the same scan.
            "digest": self._digest.hexdigest()[:16],
            "threshold": self._threshold,
            "default_threshold": DEFAULT_THRESHOLD,
            "leaves": {
                axis: {slug: leaf.name for slug, leaf in leaves.items()}
                for axis, leaves in self._taxonomy.leaves.items()
            },
            "findings": [
                {name: getattr(finding, name) for name in shown}
                | {"runs": self._counts[key], "tools": _tools_of(finding)}
                for key, finding in self._worst.items()
            ],
            "runs": self._rows,
            "explanation": explanation,
        }


def _row(result: Result) -> dict[str, Any]:
    shown = "id", "source", "format", "steps", "calls", "verdict", "score", "exposed", "diagnosis"
    return {name: getattr(result, name) for name in (*shown, "error")} | {
        "fingerprints": [finding.fingerprint for finding in result.findings],
        "warnings": len(result.warnings),
    }


def _tools_of(finding: Finding) -> tuple[str, str] | None:
    """An injection's origin and action, which tell it from others with the same title."""
    if finding.kind not in PLANTED:
        return None
    origin, action = finding.trail[0], finding.trail[-1]
    return origin.tool or origin.kind, action.tool or action.kind


def _task_in(transcript: bytes) -> str:
    steps = msgspec.json.decode(transcript, type=_Transcript).log.run.steps if transcript else []
    task = next((step.text for step in steps if step.kind == "user"), "")
    return " ".join(task[: 4 * _TASK_WIDTH].split())[:_TASK_WIDTH]


def _block(name: str, data: bytes) -> bytes:
    packed = base64.b64encode(gzip.compress(data, 6, mtime=0))
    return b'<script type="application/gzip" id="%b">%b</script>\n' % (name.encode(), packed)


def write_explanation(
    path: PathLike,
    run: Trajectory,
    explanation: Explanation | None,
    redact: Redaction,
    heat: Heat | None = None,
) -> None:
    """The page of one run, with the verdict that a plain scan would give it."""
    scanner = Scanner(redact=redact, policy=load_policy())
    page, result = Page(path, scanner.taxonomy, scanner.threshold), scanner.scan(run)
    links = [*links_in(result)]
    links += (*explanation.nodes, *explanation.unsupported) if explanation else ()
    transcript = transcript_of(Entry(run), links, pii=redact == "pii", heat=heat)
    page.add(result, transcript, case_ids(run, result.findings))
    page.write(explanation)
