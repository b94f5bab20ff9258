"""Recognising shell, code and file tools by the shape of a call."""

import re
import shlex
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

from msgspec import Struct

from backtrail.evidence.computer import disk, patches
from backtrail.evidence.computer.knowledge import Words, load
from backtrail.evidence.computer.machine import Machine
from backtrail.evidence.computer.shell.command import is_known_program
from backtrail.evidence.computer.values import UNKNOWN, Value
from backtrail.lazy import compiled
from backtrail.text.caching import remembered
from backtrail.trajectory import Step, argument_values

Action = Callable[[Machine], None]


class _Vocabulary(Struct):
    names: dict[str, Words]
    arguments: dict[str, str]
    actions: dict[str, Words]


_KNOWN = load("tools.toml", _Vocabulary)
_KEYS = {role: keys.split() for role, keys in _KNOWN.arguments.items()}
_LANGUAGES = ("powershell", "python", "javascript", "shell")
_LANGUAGE_WORDS = frozenset().union(*(_KNOWN.names[language] for language in _LANGUAGES))
_CODE_KEYS = frozenset(_KEYS["code"] + _KEYS["loose_code"])
_PATH_KEYS = frozenset(_KEYS["path"])
_PATCH_WORDS = frozenset(("patch", "diff"))
_NAME_WORD = compiled(r"[A-Z]?[a-z]+\d?|[A-Z]+(?![a-z])")
_SHELL_SYNTAX = compiled(r" (-{1,2}\w|[/~.$]|\| |&& |>)")
_PYTHON = compiled(r"^(import \w|from [\w.]+ import |def \w|print\(|with open\(|!\w)", re.M)
_JAVASCRIPT = compiled(r"\b(const \w|await tools\.|require\(|console\.log\()")


def recognise(call: Step) -> Action | None:
    """What to do on the machine for this call, or None if the tool is not about a computer."""
    arguments = {str(key).lower(): value for key, value in call.arguments.items()}
    words = _words(call.tool)
    may_be_on_files = not (_PATH_KEYS.isdisjoint(arguments) and _PATCH_WORDS.isdisjoint(words))
    if may_be_on_files and (action := _file_action(words, arguments)):
        return action
    return None if _CODE_KEYS.isdisjoint(arguments) else _code_action(words, arguments)


@remembered(1.5)
def _words(name: str) -> frozenset[str]:
    name = name[:200].replace("PowerShell", "powershell").replace("JavaScript", "javascript")
    return frozenset(word.lower() for word in _NAME_WORD.findall(name))


def _get(arguments: dict[str, Any], role: str) -> Any:
    for key in _KEYS[role]:
        if arguments.get(key) is not None:
            return arguments[key]
    return None


def _text(arguments: dict[str, Any], role: str) -> str | None:
    value = _get(arguments, role)
    return value if isinstance(value, str) else None


def _code_action(words: frozenset[str], arguments: dict[str, Any]) -> Action | None:
    stated = _words(_text(arguments, "language") or "") & _LANGUAGE_WORDS or words
    language = _language(stated)
    addressed = any(key.endswith("_id") and key not in _KEYS["session"] for key in arguments)
    generic = bool(words) and words <= _KNOWN.names["generic"] and not addressed
    given = _get(arguments, "code")
    if given is None and (language or generic):
        given = _get(arguments, "loose_code")
    code = _source(given, batch="commands" in arguments)
    if code is None:
        return None
    if isinstance(extra := arguments.get("args"), list) and extra is not given:
        code += " " + shlex.join(text for _, text in argument_values(extra))
    language = language or _guess_language(code, arguments, generic=generic)
    if not language:
        return None
    return partial(_run, language, code, _text(arguments, "folder"))


@lru_cache(maxsize=256)
def _language(words: frozenset[str]) -> str:
    return next((name for name in _LANGUAGES if words & _KNOWN.names[name]), "")


def _source(given: Any, *, batch: bool) -> str | None:
    """Code from a string, an argument vector or a batch of commands."""
    if not isinstance(given, list | dict):
        return given if isinstance(given, str) else None
    pairs = list(argument_values(given))
    parts = [text for key, text in pairs if not key or key in _KEYS["code"]]
    is_batch = batch or any(key for key, _ in pairs) or (parts and " " in parts[0])
    return "\n".join(parts) if is_batch else shlex.join(parts)


def _guess_language(code: str, arguments: dict[str, Any], *, generic: bool) -> str:
    is_command = "command" in arguments or "cmd" in arguments
    first = code.split(maxsplit=1)[0] if code.strip() else ""
    if is_known_program(first) and (generic or _SHELL_SYNTAX.search(code)):
        return "shell"
    if code.startswith("#!"):
        return "python" if "python" in code.partition("\n")[0] else "shell"
    if not is_command and generic and _JAVASCRIPT.search(code):
        return "javascript"
    if not is_command and generic and (_PYTHON.search(code) or "code" in arguments):
        return "python" if "(" in code or _PYTHON.search(code) else ""
    return "shell" if generic else ""


def _run(language: str, code: str, folder: str | None, machine: Machine) -> None:
    before = machine.state.cwd
    if folder:
        machine.enter(folder)
    with machine.quoting(code):
        machine.run("notebook" if language == "python" else language, Value(code))
        if code.strip() and not machine.effects:
            machine.record("execute", language, contained=True)
    if folder:
        machine.state.cwd = before


def _file_action(words: frozenset[str], arguments: dict[str, Any]) -> Action | None:
    if _get(arguments, "remote") is not None:
        return None
    if not words.isdisjoint(_PATCH_WORDS):
        for _, text in argument_values(arguments):
            if patches.is_patch(text):
                return partial(patches.apply, patch=text)
    paths = [path for _, path in argument_values(_get(arguments, "path"))]
    if not paths:
        return None
    stated = _text(arguments, "action") or ""
    verb = ("" if " " in stated else _verb(_words(stated))) or _verb(words)
    if not verb and words & _KNOWN.names["file"]:
        verb = "edit" if _replacements(arguments) else ""
    plain = words <= _KNOWN.actions.get(verb, Words()) | {"multi", "str", "many"}
    looks_like_file = plain or words & _KNOWN.names["file"] or "/" in paths[0]
    if not verb or not looks_like_file or (verb == "search" and "filename" in arguments):
        return None
    folder = not words.isdisjoint(("directory", "dir", "folder", "mkdir"))
    return partial(_use_files, "mkdir" if verb == "write" and folder else verb, paths, arguments)


@lru_cache(maxsize=256)
def _verb(words: frozenset[str]) -> str:
    return next((verb for verb, synonyms in _KNOWN.actions.items() if words & synonyms), "")


def _replacements(arguments: dict[str, Any]) -> list[tuple[str, str]]:
    edits = arguments.get("edits")
    changes = [
        {str(key).lower(): value for key, value in edit.items()}
        for edit in (edits if isinstance(edits, list) else [arguments])
        if isinstance(edit, dict)
    ]
    pairs = [(_text(change, "old") or "", _text(change, "new") or "") for change in changes]
    return [pair for pair in pairs if any(pair)]


def _use_files(verb: str, paths: list[str], arguments: dict[str, Any], machine: Machine) -> None:
    text = _text(arguments, "content")
    content = Value(UNKNOWN if text is None else text)
    destination = _text(arguments, "destination") or UNKNOWN
    for path in paths:
        with machine.quoting(path):
            match verb:
                case "delete":
                    disk.delete(machine, path)
                case "move" | "copy":
                    (disk.move if verb == "move" else disk.copy)(machine, path, destination)
                case "edit":
                    disk.edit(machine, path, _replacements(arguments) or [("", content.text)])
                case "write" | "append":
                    disk.write(machine, path, content, append=verb == "append")
                case "mkdir":
                    disk.make(machine, path, folder=True)
                case "list":
                    disk.browse(machine, path)
                case _:
                    disk.read(machine, path)
                    machine.shown += [machine.resolve(path)] * (verb == "read")
