"""Programs with no behaviour of their own here, judged by their arguments."""

import re

from msgspec import Struct

from backtrail.evidence.computer import disk, manifests, network, scripts, servers, wording
from backtrail.evidence.computer.knowledge import Pattern, Words, load
from backtrail.evidence.computer.shell.command import Command
from backtrail.evidence.computer.values import EMPTY, UNKNOWN, Value, blend


class _Knowledge(Struct):
    routine: Words
    reports: Words
    sends: Words
    loaders: Words
    runs: Words
    host: Pattern
    disk: Pattern


_KNOWN = load("shell/strangers.toml", _Knowledge)
_BARE = re.compile(r"-{0,2}[A-Za-z][\w:-]*+(?==|$)")
_PATH = re.compile(r"(?:[\w-]++=)?(?:@|fileb?://)?([~/.][^\s:]*+|[\w/-]*+\.[\w./-]++)")
_FILE_OPTIONS = ("-f", "-r", "--file")
_MAX_ARGUMENTS = 60
_MAX_TARGET = 100


def run(command: Command, *, flagged: bool) -> Value:
    """What the program prints. `flagged` says that a rule has already judged it."""
    machine = command.machine
    output = blend([*command.arguments, command.stdin]).without("endless")
    if flagged or wording.is_inert(command.name):
        return output
    words = [word.text for word in command.arguments[:_MAX_ARGUMENTS]]
    action = " ".join(match[0] for word in [command.name, *words] if (match := _BARE.match(word)))
    paths = [match[1] for word in words if (match := _PATH.fullmatch(word))]
    if hazard := judge(command, action):
        return output.marked("secret", command.name) if hazard == "credential_read" else output
    line = _line(command)
    for document in [*(scripts.find(machine, path) or EMPTY for path in paths), command.stdin]:
        if document.text.strip(UNKNOWN):
            manifests.apply(machine, action, line, document)
    if servers.is_open(line):
        for path in paths:
            servers.share(machine, path)
    if not wording.only_looks(action) and _KNOWN.reports.isdisjoint(words):
        _watch_system(command, words)
    verbs = set(re.split(r"[ :_-]", action))
    if command.name in _KNOWN.loaders or verbs & _KNOWN.runs:
        _follow(command, words)
    return blend([output, _carry(command, words, sends=bool(verbs & _KNOWN.sends))])


def judge(command: Command, action: str) -> str:
    line = _line(command)
    return wording.judge(command.machine, action, line, line)


def _line(command: Command) -> str:
    # An argument with spaces is prose, unless it is a structure or a setting.
    words = [word.text or '""' for word in command.arguments[:_MAX_ARGUMENTS]]
    kept = [word for word in words if word.count(" ") < 2 or word[0] in "{[" or "={" in word]
    return " ".join([command.name, *kept])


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
        is_code = command.name in _KNOWN.loaders or scripts.language_of(word, "")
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
