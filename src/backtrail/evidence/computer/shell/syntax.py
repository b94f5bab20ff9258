"""Parsing shell code, around the gaps in its grammar."""

import re

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from backtrail.evidence.computer.knowledge import to_bytes, to_text
from backtrail.evidence.computer.values import TooTangledError
from backtrail.lazy import compiled
from backtrail.text.caching import remembered

_BASH = Language(tree_sitter_bash.language())
# The grammar rejects `<>`, and `2>&1 |` after a heredoc. Each repair keeps every offset.
_REPAIRS = ((compiled(rb"2>&1(?= *+\|)"), b"    "), (compiled(rb"<>"), b"> "))
# In a heredoc, it also misses the first character after an indent.
_INDENTED_EXPANSION = compiled(rb"^[ \t]++[$\\]", re.MULTILINE)
_HEREDOC = compiled(r"""(?<!<)<<-? *+['"]?([A-Za-z_]\w*+)[^\n]*+""")
_SHORT = 4096
_PIECE = 256
_SPARE_READS = 300_000


class Script:
    def __init__(self, code: str) -> None:
        self._source = to_bytes(code)
        self._ascii = code if code.isascii() else None
        self.root = _tree(self._source)
        repaired = self._source
        if b"<<" in repaired:
            repaired = _INDENTED_EXPANSION.sub(self._unindent, repaired)
        self.is_sound = not self.root.has_error
        for pattern, replacement in _REPAIRS if self.root.has_error else ():
            repaired = pattern.sub(replacement, repaired)
        if self.root.has_error or repaired != self._source:
            self.root = _tree(repaired + b"\n")

    def _unindent(self, match: re.Match[bytes]) -> bytes:
        node = self.root.descendant_for_byte_range(match.start(), match.start() + 1)
        return b"_" + match[0][1:] if node and node.type.startswith("heredoc") else match[0]

    def text(self, node: Node) -> str:
        if self._ascii is not None:  # Offsets count bytes.
            return self._ascii[node.start_byte : node.end_byte]
        return self.between(node.start_byte, node.end_byte)

    def between(self, start: int, end: int) -> str:
        return to_text(self._source[start:end])

    def field(self, node: Node, name: str) -> str:
        child = node.child_by_field_name(name)
        return self.text(child) if child else ""


def _tree(source: bytes) -> Node:
    """After an error the lexer may read on to the end from each character, so reads are counted."""
    if len(source) < _SHORT:
        return Parser(_BASH).parse(source).root_node
    reads_left = _SPARE_READS + len(source)

    def read(offset: int, _: object) -> bytes:
        nonlocal reads_left
        reads_left -= 1
        piece = source[offset : offset + _PIECE] if reads_left > 0 else b""
        # Whole characters only: the parser crashes if the text ends as it asks for the rest of one.
        return piece if piece.isascii() else piece.decode(errors="ignore").encode()

    root = Parser(_BASH).parse(read).root_node
    if reads_left <= 0:
        raise TooTangledError
    return root


def length_outside_heredocs(code: str) -> int:
    """About how much of the code the parser has to take apart."""
    length = position = 0
    while (start := _HEREDOC.search(code, position)) and (
        end := code.find(f"\n{start[1]}", start.end())
    ) >= 0:
        length += start.end() - position
        position = end
    return length + len(code) - position


@remembered(5, per_character=100, per_entry=10_000)
def parse(code: str) -> Script:
    """A function's body is run at each call, and agents repeat their commands."""
    return Script(code)
