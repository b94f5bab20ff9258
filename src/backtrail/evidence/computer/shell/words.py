"""Expanding shell words: quotes, variables, substitutions and braces."""

import re
from abc import ABC, abstractmethod
from fnmatch import fnmatchcase

from tree_sitter import Node

from backtrail.evidence.computer import network, paths
from backtrail.evidence.computer.encodings import unescape
from backtrail.evidence.computer.machine import Machine
from backtrail.evidence.computer.shell.syntax import Script
from backtrail.evidence.computer.values import (
    ANYTHING,
    EMPTY,
    UNKNOWN,
    Value,
    blend,
    collection,
    join,
)
from backtrail.lazy import compiled

_BREAK = "\0"
"""Where one word splits into several arguments."""
_DEFAULTS = {"HOME": "~", "TMPDIR": "/tmp", "IFS": " ", "SHELL": "/bin/sh"}
_EXPANSIONS = ("simple_expansion", "expansion", "command_substitution", "arithmetic_expansion")
_BLANKS = compiled(r"\s+")
_BARE_ESCAPE = compiled(r"\\\n|\\(.)")
_QUOTED_ESCAPE = compiled(r"\\\n|\\([$`\"\\])")
_HEREDOC_ESCAPE = compiled(r"\\\n|\\([$`\\])")
_LITERAL = r"""([\w./:=@%+,*~-]++)|'([ -&(-~]*+)'|"([ !#%-\[\]-_a-~]*+)\""""
"""A word in printable ASCII with nothing to expand: bare, or in either kind of quotes."""
_LITERAL_WORD = compiled(_LITERAL, re.ASCII)
_LITERAL_COMMAND = compiled(rf"[\w./-]++(?: ++(?:{_LITERAL}))*", re.ASCII)
_PARAMETER = compiled(r"\$\{?(!?)(\w+|[@*])(?:\[([^\]]*)\])?(:?[-=+?]|##?|%%?|//?|[^}]?)")


class Expander(ABC):
    def __init__(self, machine: Machine, script: Script, code: Value) -> None:
        self._machine = machine
        self._script = script
        self._code = code

    @abstractmethod
    def _substitute(self, node: Node) -> Value:
        """The output of the commands in a substitution."""

    def literal_arguments(self, command: str) -> list[Value] | None:
        """The arguments of a command with nothing to expand, which most are, without its tree."""
        if not (self._script.is_sound and _LITERAL_COMMAND.fullmatch(command)):
            return None
        if "'" not in command and '"' not in command:
            return list(map(Value, command.split()))
        return [Value("".join(parts)) for parts in _LITERAL_WORD.findall(command)]

    def arguments(self, node: Node) -> list[Value]:
        """The arguments that one word becomes."""
        if (kind := node.type) == "command_name" and (children := node.children):
            node, kind = children[0], children[0].type
        if kind == "word" and (text := self._script.text(node)).isascii() and "\\" not in text:
            return [Value(text)]  # Most words, and worth the shortcut.
        value = self._expand(node, split=True)
        texts = [value.text]
        if _BREAK in value.text or (not value.text and kind in _EXPANSIONS):
            texts = [text for text in value.text.split(_BREAK) if text]
        if kind == "concatenation" and self._has_bare_brace(node):
            texts = [choice for text in texts for choice in paths.expand_braces(text)]
        self._machine.spend(len(texts), value.text)
        return [value] if texts == [value.text] else [value.saying(text) for text in texts]

    def value(self, node: Node) -> Value:
        """One word where it is not split, as in an assignment."""
        if node.type == "array":
            return collection([v for word in node.named_children for v in self.arguments(word)])
        value = self._expand(node, split=False)
        self._machine.spend(text=value.text)
        return value.saying(value.text.replace(_BREAK, " ")) if _BREAK in value.text else value

    def heredoc(self, body: Node, *, quoted: bool) -> Value:
        start = body.start_byte - body.start_point.column
        if quoted:
            return self._literal(self._script.between(start, body.end_byte))
        return self._interpolate(body, start, body.end_byte, _HEREDOC_ESCAPE)

    def _expand(self, node: Node, *, split: bool) -> Value:
        match node.type:
            case "word" | "number":
                return self._unescaped(self._script.text(node), _BARE_ESCAPE)
            case "raw_string":
                return self._literal(self._script.text(node)[1:-1])
            case "ansi_c_string":
                return self._literal(unescape(self._script.text(node)[2:-1]))
            case "string":
                start, end = node.start_byte + 1, node.end_byte - 1
                return self._interpolate(node, start, end, _QUOTED_ESCAPE)
            case "concatenation" | "translated_string":
                return join([self._expand(child, split=split) for child in node.children])
            case "process_substitution":
                output = self._substitute(node)
                return Value("/dev/fd/63", output.sources, items=(output,))
            case "brace_expression":
                return ANYTHING
            case kind if kind in _EXPANSIONS:
                value = self._dollar(node)
                return value.saying(_BLANKS.sub(_BREAK, value.text)) if split else value
        return self._literal(self._script.text(node))

    def _literal(self, text: str) -> Value:
        # In code built by another program, the unknown parts carry that program's data.
        return Value(text, self._code.sources) if UNKNOWN in text else Value(text)

    def _unescaped(self, text: str, escape: re.Pattern[str]) -> Value:
        return self._literal(escape.sub(r"\1", text) if "\\" in text else text)

    def _has_bare_brace(self, node: Node) -> bool:
        return any(part.type == "word" and "{" in self._script.text(part) for part in node.children)

    def _interpolate(self, node: Node, start: int, end: int, escape: re.Pattern[str]) -> Value:
        parts = []
        for child in node.named_children:
            if child.type in _EXPANSIONS:
                # The grammar counts the blanks before an expansion as part of it.
                text = self._script.text(child)
                blanks = text[: len(text) - len(text.lstrip())]
                before = self._script.between(start, child.start_byte) + blanks
                parts += [self._unescaped(before, escape), self._dollar(child)]
                start = child.end_byte
        parts.append(self._unescaped(self._script.between(start, end), escape))
        return join([part for part in parts if part != EMPTY])

    def _dollar(self, node: Node) -> Value:
        if node.type == "command_substitution":
            output = self._substitute(node)
            return output.saying(output.text.rstrip("\n"))
        match = _PARAMETER.match(self._script.text(node).lstrip())
        operands = node.named_children[1:] if node.type == "expansion" else ()
        if match is None:
            return blend([self._substitute(child) for child in node.named_children])
        indirect, name, index, operator = match.groups()
        value = self._variable(self._variable(name).text if indirect else name)
        if value.items:
            value = _element(value, "@" if name in "@*" else index or "0")
        if not operator and not operands:
            return value
        return _modify(value, operator, [self.value(operand) for operand in operands])

    def _variable(self, name: str) -> Value:
        state = self._machine.state
        if (value := state.variables.get("@" if name == "*" else name)) is not None:
            return value
        if name.isdecimal() and (arguments := state.variables.get("@")) is not None:
            return _element(arguments, str(int(name[:4]) - 1))
        if name == "PWD":
            return Value(state.cwd or ".")
        return Value(_DEFAULTS[name]) if name in _DEFAULTS else network.variable(name)


def _element(array: Value, index: str) -> Value:
    if not index.isdecimal():
        return join(array.items, _BREAK)
    position = int(index[:6])
    return array.items[position] if position < len(array.items) else ANYTHING


def _modify(value: Value, operator: str, operands: list[Value]) -> Value:
    """The `${name<operator>operand}` forms."""
    operand = join(operands).text
    match operator.lstrip(":") or operator:
        case "" | "?":
            return value
        case "-" | "=":
            return (
                value
                if value.text.strip(UNKNOWN)
                else blend([value, *operands], operand or value.text)
            )
        case "+":
            return join(operands)
        case "%" | "%%" | "#" | "##" if len(value.text) < 300 and len(operand) < 50:
            return value.saying(_trim(value.text, operator, operand))
        case "/" | "//" if operands and operands[0].text:
            new = join(operands[1:]).text
            return value.edited(operands[0].text, new) if operands[0].text in value.text else value
    return blend([value, *operands])


def _trim(text: str, operator: str, pattern: str) -> str:
    lengths = range(len(text) + 1)
    for length in reversed(lengths) if len(operator) == 2 else lengths:
        cut = length if operator[0] == "#" else len(text) - length
        head, tail = text[:cut], text[cut:]
        if fnmatchcase(head if operator[0] == "#" else tail, pattern):
            return tail if operator[0] == "#" else head
    return text
