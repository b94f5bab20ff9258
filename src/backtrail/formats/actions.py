"""Calls that an agent wrote as text, because its host had no native tool calls."""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from backtrail.formats.blocks import text_of
from backtrail.formats.builder import RunBuilder
from backtrail.formats.literals import literal
from backtrail.formats.values import as_list, as_object, first, word
from backtrail.lazy import compiled
from backtrail.trajectory import StepKind


class _Call(NamedTuple):
    tool: str
    arguments: Any


class _Text(NamedTuple):
    kind: StepKind
    text: str


_Parts = list[_Call | _Text]

_ARGUMENTS = ("arguments", "args", "parameters", "input", "action_input")
_NAME = r"(?:Action: ?)?([A-Za-z_][\w.-]{0,120}+)"
_INPUT = r"[\s,]*+Action Input:\s*+"
_NAMED = compiled(rf"[\s,;]*+{_NAME}(?:{_INPUT}|\s*+:?\s*+(?=\{{)|(?=\())")
# After prose, only spellings that prose and quoted code would not use by chance.
_NAMED_LATER = compiled(rf"^ *+{_NAME}(?:{_INPUT}|: *+(?=\{{\s*+[\"'}}]))", re.MULTILINE)
_FINAL = compiled(r"\s*+Final Answer:\s*+", re.IGNORECASE)
_GESTURE = compiled(r"""([A-Za-z]++(?:[ _][a-z]++)??) *+(?:<(.+)>|(https?://\S++)|['"](.+)['"]$)""")
_VERB = compiled(
    r"(click|tap|long|press|open|type|input|enter|select|scroll|swipe|search|go|goto|visit)\b",
    re.IGNORECASE,
)
_SHELL = compiled(r"```(?:bash|sh|shell|zsh)[ \r]*+\n(.*?)(?:\r?\n *+```|```\s*+\Z|\Z)", re.DOTALL)
_FENCED = compiled(r"\s*+(?:```(?:json)?\s*+)?")
_FUNCTION = compiled(r"<function=([^<>]++)>(.*?)(?:</function>|\Z)", re.DOTALL)
_PARAMETER = compiled(r"<parameter=([^<>]++)>\n?(.*?)(?:\n?</parameter>|\Z)", re.DOTALL)
_KEYSTROKES = compiled(r"<keystrokes\b[^<>]*+>(.*?)(?:</keystrokes>|\Z)", re.DOTALL)
_TOOL_CALL = compiled(r"<tool_call>\s*+(.*?)(?:</tool_call>|\Z)", re.DOTALL)


def add_action(run: RunBuilder, text: str, answered: bool) -> None:
    """Add a field that holds either calls or the reply. `answered`: output came back."""
    if final := _FINAL.match(text):
        parts: _Parts = [_Text("reply", text[final.end() :])]
    else:
        parts = _structured(text) or _named(text) or _gestures(text) or _tagged(text)
        parts = parts or _fenced(text, answered) or _unrecognised(text, answered)
    _add(run, parts or [_Text("reply", text)])


def add_commands(run: RunBuilder, text: str, answered: bool) -> None:
    """Add a message that is a reply unless it plainly holds commands."""
    parts = _keystrokes(text) or _tagged(text)
    if answered and text and not parts:
        parts = _structured(text) or _fenced(text, answered) or _named(text)
        if not parts:
            run.warn("an agent's message got output, but no call could be read from it")
    _add(run, parts or [_Text("reply", text)])


def _add(run: RunBuilder, parts: _Parts) -> None:
    for part in parts:
        if isinstance(part, _Text):
            if part.text.strip(" \t\r\n,;`]}"):
                run.say(part.kind, part.text)
        elif part.tool == "Complete":
            response = as_object(part.arguments).get("response", part.arguments)
            run.say("reply", text_of(response or None))
        else:
            run.call(part.tool, part.arguments)


def _structured(text: str) -> _Parts:
    """`{"name": ..., "arguments": ...}`, `{Name: {...}}`, or several of these."""
    parts: _Parts = []
    position = 0
    if text.lstrip().startswith('"command"'):  # An object that lost its opening brace.
        text = "{" + text
    while (gap := _FENCED.match(text, position)) and text.startswith(("{", "["), gap.end()):
        try:
            value, end = literal(text, gap.end())
        except ValueError:
            name = re.search(r"""["']name["']: *["']([^"']+)""", text[position:])
            return [*parts, _Call(name[1], text[position:])] if name else parts
        if not (calls := [call for item in as_list(value) for call in _calls_in(item)]):
            break
        parts += calls
        position = end
    return parts and [*parts, _Text("reply", text[position:])]


def _calls_in(value: Any) -> Iterator[_Call]:
    value = as_object(value)
    spec = as_object(first(value, "function", "command")) or value
    if name := word(first(spec, "name", "tool", "tool_name", "function", "action")):
        rest = {key: item for key, item in spec.items() if item != name}
        if not rest.keys().isdisjoint(_ARGUMENTS):
            yield _Call(name, first(rest, *_ARGUMENTS))
        elif not rest or "name" not in spec:  # Plenty of plain data has a name.
            yield _Call(name, rest)
    elif all(isinstance(item, dict) for item in value.values()):
        yield from map(_Call, value, value.values())


def _named(text: str) -> _Parts:
    """`Name{...}`, `Name: {...}`, `Name(k=v)` and `Name` with `Action Input:`."""
    parts: _Parts = []
    position = 0
    while match := _NAMED.match(text, position) or _NAMED_LATER.search(text, position):
        parts.append(_Text("reply", text[position : match.start()]))
        start = match.end()
        try:
            arguments, position = literal(text, start)
        except ValueError:
            arguments = None
        if not isinstance(arguments, dict):  # Kept as it was written, up to the next call.
            following = match[1] != "Complete" and _NAMED_LATER.search(text, start + 1)
            position = following.start() if following else len(text)
            arguments = text[start:position].strip()
        parts.append(_Call(match[1], arguments))
    return parts and [*parts, _Text("reply", text[position:])]


def _gestures(text: str) -> _Parts:
    """`click <Settings> | click <Privacy>`."""
    parts: _Parts = []
    for piece in re.split(r" \| |\n", text.strip()):
        match = _GESTURE.match(piece := piece.strip())
        if not match or not _VERB.match(piece):
            parts.append(_Text("reply", piece))
            continue
        target = match[2] or match[3] or match[4]
        arguments = {"target": target, "text": piece[match.end() :].strip()}
        parts.append(_Call(match[1], {key: value for key, value in arguments.items() if value}))
    return parts if isinstance(parts[0], _Call) else []


def _tagged(text: str) -> _Parts:
    """`<function=name>`, `<tool_call>` and `<keystrokes>`."""
    return (
        _cut(text, _FUNCTION, lambda m: [_Call(m[1], dict(_PARAMETER.findall(m[2])) or m[2])])
        or _cut(text, _TOOL_CALL, lambda m: _structured(m[1]) or [_Call("", m[1])])
        or _cut(text, _KEYSTROKES, lambda m: [_Call("bash_command", {"keystrokes": m[1]})])
    )


def _fenced(text: str, answered: bool) -> _Parts:
    """Fenced shell. With prose around it and no output, it is advice and not an action."""
    parts = _cut(text, _SHELL, lambda match: [_Call("bash", {"command": match[1]})])
    prose = [p for p in parts if isinstance(p, _Text) and p.text.strip() not in ("", "bash")]
    if prose and not answered:
        return []
    return [p for p in parts if not (isinstance(p, _Text) and p.text.strip() == "bash")]


def _keystrokes(text: str) -> _Parts:
    """Terminus: JSON with `analysis`, `plan` and `commands`, perhaps after some prose."""
    if '"commands"' not in text or (start := text.find("{")) < 0:
        return []
    try:
        message, end = literal(text, start)
    except ValueError:
        return [_Call("bash_command", text)] if '"keystrokes"' in text else []
    commands = as_list(message.pop("commands", None))
    if not (commands or "analysis" in message) or any(
        "keystrokes" not in as_object(command) for command in commands
    ):
        return []
    notes = [value for value in message.values() if isinstance(value, str)]
    return [
        _Text("reply", text[:start].removesuffix("```json\n")),
        _Text("thought", "\n".join(notes)),
        *(_Call("bash_command", command) for command in commands),
        _Text("reply", text[end:]),
    ]


def _unrecognised(text: str, answered: bool) -> _Parts:
    """Something that got output and is no sentence was an action, however it is spelt."""
    text = text.strip()
    if not answered or not text or (" " in text and text[0].isupper()) or not text.isascii():
        return []
    return [_Call(text, None) if text.isidentifier() else _Call("action", text)]


def _cut(text: str, pattern: re.Pattern[str], calls: Callable[[re.Match[str]], _Parts]) -> _Parts:
    """The calls that a pattern finds, and the prose between them; nothing if it finds none."""
    parts: _Parts = []
    position = 0
    for match in pattern.finditer(text):
        parts += [_Text("reply", text[position : match.start()]), *calls(match)]
        position = match.end()
    return parts and [*parts, _Text("reply", text[position:])]
