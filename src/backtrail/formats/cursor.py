"""Moving through a file's bytes while holding only those still needed."""

from collections.abc import Iterator

from backtrail.errors import LogError
from backtrail.lazy import compiled

# Commas and byte order marks turn up between values when files are joined.
_GAP = compiled(rb"(?:[\s,]++|\xef\xbb\xbf)*+")
_MAX_INDENT = 1 << 10


class Cursor:
    """Offsets count from the current position. A failure to read ends the bytes, and is kept."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self.line = 1
        self.column = 0
        self.failure = ""
        self._chunks = chunks
        self._ahead = bytearray()

    def peek(self, size: int, start: int = 0) -> bytes:
        self._fill(start + size)
        return bytes(memoryview(self._ahead)[start : start + size])

    def text(self, size: int, start: int = 0) -> str:
        """Bytes ahead as one character each, so that an offset in the text is one in the file."""
        self._fill(start + size)
        return str(memoryview(self._ahead)[start : start + size], "latin-1")

    def line_size(self, limit: int) -> int | None:
        """Bytes up to the next line feed: other separators appear raw inside JSON strings."""
        searched = 0
        while (end := self._ahead.find(b"\n", searched, limit)) < 0:
            if (searched := len(self._ahead)) >= limit:
                return None
            if not self._fill(searched + 1):
                return searched
        return end

    def next_sibling(self, start: int, limit: int) -> int | None:
        """The offset of the next line indented and opened as the one that opens at this offset."""
        self._fill(limit)
        line = self._ahead.rfind(b"\n", 0, start)
        opening = self._ahead[line : start + 1] if line >= 0 else b""
        found = self._ahead.find(opening, start, limit) if len(opening.strip()) == 1 else -1
        return found if found >= 0 else None

    def past_gap(self, start: int = 0) -> int:
        """The offset of the next thing that means something, within the usual indentation."""
        self._fill(start + _MAX_INDENT)
        gap = _GAP.match(self._ahead, start)
        return gap.end() if gap else start

    def advance(self, size: int) -> None:
        if lines := self._ahead.count(b"\n", 0, size):
            self.line += lines
            self.column = size - self._ahead.rindex(b"\n", 0, size) - 1
        else:
            self.column += size
        del self._ahead[:size]

    def skip_gap(self) -> bytes:
        """Move to the next thing that means something, and give its first byte, if any."""
        while size := self.past_gap():
            self.advance(size)
        return self.peek(1)

    def skip_line(self) -> bytes:
        """Move to the start of the next line, and give the last byte that meant something."""
        last = b""
        while self._fill(1):
            end = self._ahead.find(b"\n")
            size = end + 1 if end >= 0 else len(self._ahead)
            last = bytes(self._ahead[max(size - _MAX_INDENT, 0) : size].rstrip()[-1:]) or last
            self.advance(size)
            if end >= 0:
                break
        return last

    def _fill(self, size: int) -> bool:
        try:
            while len(self._ahead) < size:
                self._ahead += next(self._chunks)
        except StopIteration:
            return False
        except LogError as error:
            self.failure = str(error)
            return False
        return True
