"""Inspect AI's `.eval` logs: ZIP archives with a JSON member for each sample and epoch."""

import copy
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

import msgspec
import zstandard

from backtrail.errors import LogError
from backtrail.formats import limits
from backtrail.formats.readers.inspect import log as inspect
from backtrail.formats.records import RawLog, Record
from backtrail.formats.values import Object, as_object, clean, decode, word

_ZIP_ZSTANDARD = 93  # Which `zipfile` cannot read before Python 3.14.
_START = "_journal/start.json"
_SAMPLE = re.compile(r"samples/.*_epoch_\d+(\.json|(?P<chunked>/sample\.json))", re.DOTALL)
# RuntimeError: an encrypted member, or a feature that `zipfile` lacks.
_DAMAGE = (BadZipFile, EOFError, OSError, OverflowError, RuntimeError, ValueError, zlib.error)


def unpack(path: Path, source: str, since: float) -> Iterator[RawLog] | None:
    try:
        with ZipFile(path) as archive:
            header, samples = _header(archive), _samples(archive)
    except _DAMAGE:
        if not _looks_like_log(path):
            return None
        raise LogError("the archive is cut off or corrupt; is it still being written?") from None
    if not samples and header:
        raise LogError(inspect.no_samples(header))
    return _runs(path, source, header) if samples else None


def _runs(path: Path, source: str, header: Object) -> Iterator[RawLog]:
    spec = {"task": word(as_object(header.get("eval")).get("task"))}
    opening = msgspec.json.encode({"eval": spec, "status": word(header.get("status"))})[:-1]
    expanded = 0
    try:
        size = path.stat().st_size
        with ZipFile(path) as archive:
            for position, member in enumerate(_samples(archive), 1):
                try:
                    # A member's lines are not the file's, so they are not kept.
                    sample = _sample(archive, member).replace(b"\n", b" ")
                    record = Record(source, 0, b'%b,"samples":[%b]}' % (opening, sample))
                except LogError as error:
                    record = Record(source, 0, error=f"{clean(member.filename)}: {error}")
                if member.file_size <= limits.max_record():
                    limits.check_expansion(size, expanded := expanded + member.file_size)
                yield RawLog(f"{Path(source).name}#{position}", (record,), True, "inspect")
    except _DAMAGE:
        raise LogError("the archive changed while it was read") from None


def _header(archive: ZipFile) -> Object:
    """An unfinished log has only the header that it started with."""
    for name, status in ("header.json", ""), (_START, "started"):
        with suppress(KeyError, LogError):
            if inspect.is_log(header := decode(_read(archive, archive.getinfo(name)))):
                return {"status": status, **header}
    return {}


def _samples(archive: ZipFile) -> list[ZipInfo]:
    """A sample that was logged again has two members of one name, of which the last counts."""
    latest = {m.filename: m for m in archive.infolist() if _SAMPLE.fullmatch(m.filename)}
    return [latest[name] for name in sorted(latest, key=_natural)]


def _natural(name: str) -> tuple[list[tuple[int, str]], str]:
    pieces = re.split(r"([0-9]+)", name)
    return [(len(piece) if n % 2 else 0, piece) for n, piece in enumerate(pieces)], name


def _sample(archive: ZipFile, member: ZipInfo) -> bytes:
    if (match := _SAMPLE.fullmatch(member.filename)) and match["chunked"]:
        raise LogError("chunked samples cannot be read; scan the log that this was converted from")
    return _read(archive, member)


def _read(archive: ZipFile, member: ZipInfo) -> bytes:
    """Never more than the size that the member declares, whatever its data expands to."""
    if member.file_size > limits.max_record():
        raise LogError(limits.record_too_large())
    if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED, _ZIP_ZSTANDARD):
        raise LogError(f"compression method {member.compress_type} cannot be read")
    with suppress(*_DAMAGE, zstandard.ZstdError):
        if member.compress_type == _ZIP_ZSTANDARD:
            data = _read_zstandard(archive, member)
        else:
            with archive.open(member) as file:
                data = file.read(member.file_size + 1)
        if len(data) == member.file_size and zlib.crc32(data) == member.CRC:
            return data
    raise LogError("the compressed data is corrupt")


def _read_zstandard(archive: ZipFile, member: ZipInfo) -> bytes:
    # Told that the member is stored and has no checksum, `zipfile` hands over its raw bytes.
    raw = copy.copy(member)
    raw.compress_type, raw.file_size = ZIP_STORED, member.compress_size
    del raw.CRC
    with archive.open(raw) as file:
        reader = zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)
        return reader.read(member.file_size + 1)


def _looks_like_log(path: Path) -> bool:
    """Without the directory at the archive's end, there are its name and its first member's."""
    with suppress(OSError), path.open("rb") as file:
        return path.suffix == ".eval" or file.read(64)[30:].startswith(_START.encode())
    return True
