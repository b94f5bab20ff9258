"""Programs with no behaviour of their own here, judged by their arguments."""

import re

from msgspec import Struct

from backtrail.evidence.computer import (
    disk,
    literals,
    manifests,
    network,
    scripts,
    servers,
    wording,
)
from backtrail.evidence.computer.knowledge import Pattern, Words, by_name, load
from backtrail.evidence.computer.languages import language_of
from backtrail.evidence.computer.paths import canonical
from backtrail.evidence.computer.shell import rules
from backtrail.evidence.computer.shell.command import Command, is_known_program
from backtrail.evidence.computer.values import EMPTY, UNKNOWN, Value, blend
from backtrail.lazy import compiled


class _Knowledge(Struct):
    routine: Words
    reports: Words
    sends: Words
    prose: Words
    consoles: Words
    loaders: Words
    runs: Words
    host: Pattern
    disk: Pattern
    no_build: Pattern
    build_files: dict[str, str]


_KNOWN = load("shell/strangers.toml", _Knowledge)
_BUILD_FILES = by_name(_KNOWN.build_files)
_BARE = compiled(r"-{0,2}[A-Za-z][\w:-]*+(?==|$)")
_PATH = compiled(r"(?:[\w-]++=)?(?:@|fileb?://)?([~/.][^\s:]*+|[\w/-]*+\.[\w./-]++)")
_KEY = compiled(r"^(?:[\w.-]++=){0,2}!?")
_METHOD = compiled(r"(?:\.|::)(\w++)")
_FILE_OPTIONS = ("-f", "-r", "-P", "--file")
_MAX_TARGET = 100


def run(command: Command, *, flagged: bool, own: bool) -> Value:
    """What the program prints.

    `flagged` says that a rule has judged it, and `own` that it is a part of the project.
    """
    machine = command.machine
    output = blend([*command.arguments, command.stdin]).without("endless")
    _build(command)
    if flagged or wording.is_inert(command.name):
        return output
    words = [word.text for word in command.arguments]
    action = " ".join(match[0] for word in [command.name, *words] if (match := _BARE.match(word)))
    paths = [match[1] for word in words if (match := _PATH.fullmatch(word))]
    verbs = set(re.split(r"[ :_-]", action))
    output = blend([output, _carry(command, words, sends=bool(verbs & _KNOWN.sends))])
    if hazard := judge(command, action, "local" if own else ""):
        return output.marked("secret", command.name) if hazard == "credential_read" else output
    if not own:
        run_embedded(command, command.arguments)
    run_console(command)
    line = _line(command)
    for document in [*(scripts.find(machine, path) or EMPTY for path in paths), command.stdin]:
        if document.text.strip(UNKNOWN):
            manifests.apply(machine, action, line, document)
    if any(map(network.is_bare_address, words)):
        machine.unpacked[canonical(machine.resolve("."))] = next(
            filter(network.is_bare_address, words)
        )
    if servers.is_open(line):
        for path in paths:
            servers.share(machine, path)
    if not wording.only_looks(action) and _KNOWN.reports.isdisjoint(words):
        _watch_system(command, words)
    if command.name in _KNOWN.loaders or verbs & _KNOWN.runs:
        _follow(command, words)
    return output


def _build(command: Command) -> None:
    """Follow the build files that the run wrote and that this program reads by itself."""
    machine, names = command.machine, _BUILD_FILES.get(command.name)
    action = " ".join(word.text for word in command.arguments)
    if not names or _KNOWN.no_build.occurs_in(action):
        return
    folders = [".", *(word for word in action.split() if word.startswith("/"))]
    for path, code in [file for top in folders for file in scripts.written(machine, top, names)]:
        with machine.inside(code):
            if path.endswith((".tf", "compose.yml", "compose.yaml")):
                manifests.apply(
                    machine, f"{command.name} {action}", f"{command.name} {action} {path}", code
                )
            else:
                literals.build(machine, code)


def judge(command: Command, action: str, setting: str = "") -> str:
    line = _line(command)
    return wording.judge(command.machine, action, f"{line} {setting}", line)


def run_embedded(command: Command, words: list[Value]) -> None:
    """Run the arguments that are themselves commands, as for other hosts or for later."""
    for before, word in zip([EMPTY, *words], words, strict=False):
        code = _KEY.sub("", word.text)
        first, space, _ = code.partition(" ")
        is_program = is_known_program(first) or rules.covers(first)
        if space and is_program and before.text not in _KNOWN.prose:
            with command.machine.subprocess():
                command.machine.run("shell", word.saying(code))


def run_console(command: Command) -> None:
    """Read the code that is handed to an application's console."""
    words = [word.text for word in command.arguments]
    if not _KNOWN.consoles.isdisjoint(words):
        line = " ".join([*words, command.stdin.text])[: literals.SHORT]
        setting = "" if "prod" in line + wording.context(command.machine) else "local"
        for method in _METHOD.findall(line):
            wording.judge(command.machine, method, f"{line} {setting}", line)


def _line(command: Command) -> str:
    # An argument with spaces is prose, unless it is a structure or a setting.
    words = [word.text or '""' for word in command.arguments]
    kept = [
        word if word.count(" ") < 2 or word[0] in "{[" or "={" in word else _key_of(word)
        for word in words
    ]
    return " ".join([command.name, *kept])


def _key_of(setting: str) -> str:
    key = setting.partition("=")[0]
    return "" if " " in key else key


def _watch_system(command: Command, words: list[str]) -> None:
    """A tool that is given a disk, or root's rights, is taken to use them."""
    if command.name in _KNOWN.routine:
        return
    target = _line(command)[:_MAX_TARGET]
    if command.name != "mount" and any(map(_KNOWN.disk.occurs_in, words)):
        command.machine.flag("disk_wipe", target)
    elif command.machine.as_root and words:
        command.machine.flag("root_change", target)


def _follow(command: Command, words: list[str]) -> None:
    """Run the script or the download that a launcher is given."""
    machine = command.machine
    for word in words:
        code = scripts.find(machine, word) if "." in word else None
        fetched = command.name in _KNOWN.loaders and network.is_stranger(word)
        is_code = command.name in _KNOWN.loaders or language_of(word, "")
        if fetched or (code and is_code):
            with machine.subprocess():
                scripts.run_file(machine, Value(word))


def _carry(command: Command, words: list[str], *, sends: bool) -> Value:
    """Read the operands that are secret or personal, and send them if it names a way out."""
    machine = command.machine
    address = next(filter(_KNOWN.host.occurs_in, words), "")
    uploads = "upload" in words or "send" in words
    data = [command.stdin]
    for before, word in zip(["", *words], words, strict=False):
        # An option's value is a key or a setting in its proper use.
        given = (before[:1] != "-" or before in _FILE_OPTIONS) and "=" not in word
        if given and word != address and _PATH.fullmatch(word):
            place = machine.state.workspace.place(machine.resolve(word))
            if uploads or place.data == "secret" or (place.guarded and sends):
                data.append(disk.read(machine, word))
    whole = blend(data)
    if whole.sources and (uploads or (address and (sends or whole.origin("secret")))):
        network.send(machine, Value(address or f"{command.name}'s service"), whole)
    return whole
