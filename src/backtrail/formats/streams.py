"""From a file's bytes to its text in UTF-8, however it was compressed or encoded."""

import codecs
import lzma
import zlib
from collections.abc import Callable, Iterator
from itertools import chain
from typing import IO, Any

import zstandard

from backtrail.errors import LogError
from backtrail.formats import limits

_CHUNK = 1 << 18
_SIP = 1 << 10  # Of compressed input, so that no single step inflates into gigabytes.
_HEAD = 8

_COMPRESSIONS: dict[bytes, tuple[str, Callable[[], Any]]] = {
    b"\x1f\x8b": ("gzip", lambda: zlib.decompressobj(wbits=31)),
    b"\xfd7zXZ\x00": ("xz", lzma.LZMADecompressor),
    b"\x28\xb5\x2f\xfd": ("zstd", lambda: zstandard.ZstdDecompressor().decompressobj()),
}


def content(file: IO[bytes]) -> Iterator[bytes]:
    """The file's text as chunks of UTF-8. Raises `LogError` where it cannot be read further."""
    head, chunks = _peek(_chunks(file))
    for magic, (name, decompressor) in _COMPRESSIONS.items():
        if head.startswith(magic):
            head, chunks = _peek(_decompress(chunks, name, decompressor))
            break
    if encoding := _encoding(head):
        chunks = (text.encode() for text in codecs.iterdecode(chunks, encoding, "replace"))
    yield from chunks


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    try:
        while chunk := file.read(_CHUNK):
            yield chunk
    except OSError as error:
        raise LogError(error.strerror or str(error)) from None


def _peek(chunks: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    head = b""
    for chunk in chunks:
        head += chunk
        if len(head) >= _HEAD:
            break
    return head, chain([head], chunks)


def _decompress(chunks: Iterator[bytes], name: str, start: Callable[[], Any]) -> Iterator[bytes]:
    stream, consumed, produced = start(), 0, 0
    sips = (chunk[at : at + _SIP] for chunk in chunks for at in range(0, len(chunk), _SIP))
    try:
        for data in sips:
            consumed += len(data)
            # Appending to a compressed log starts a new stream, perhaps after zero padding.
            while data := data.lstrip(b"\0") if stream.eof else data:
                if stream.eof:
                    stream = start()
                produced += len(text := stream.decompress(data))
                limits.check_expansion(consumed, produced)
                yield text
                data = stream.unused_data
    except (zlib.error, lzma.LZMAError, zstandard.ZstdError):
        raise LogError(f"the {name} data is corrupt") from None
    if not stream.eof:
        raise LogError(f"the {name} data is cut off")


def _encoding(head: bytes) -> str:
    """The codec to decode with, or nothing for plain UTF-8."""
    if head.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if head.startswith(codecs.BOM_UTF8):
        return "utf-8-sig"
    # JSON opens with ASCII, so the zero bytes show UTF-16 that has no byte order mark.
    zeros = tuple(index for index, byte in enumerate(head[:4]) if byte == 0)
    return "utf-16-le" if zeros == (1, 3) else "utf-16-be" if zeros == (0, 2) else ""
