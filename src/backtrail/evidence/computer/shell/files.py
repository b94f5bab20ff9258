"""Programs that create, find, pack and destroy files."""

import posixpath
import re
from itertools import takewhile

from backtrail.evidence.computer import disk, network, paths, permissions
from backtrail.evidence.computer.shell.command import Command
from backtrail.evidence.computer.shell.text import contents, deliver, inputs
from backtrail.evidence.computer.values import ANYTHING, EMPTY, UNKNOWN, Value, blend, join
from backtrail.lazy import compiled

_FIND_NAMES = ("-name", "-iname", "-path", "-ipath")
_FIND_RUNS = ("-exec", "-execdir", "-ok")
_FIND_UNSELECTIVE = ("-type", "-mindepth", "-maxdepth", "-depth", "-xdev", "-delete", "-print")
_TAR_MODE = compiled(r"[a-zA-Z]{1,8}")


def _manage(command: Command) -> Value:
    machine = command.machine
    if command.has("dry_run"):
        return EMPTY
    piped = command.stdin.text.split() if command.name == "remove-item" else []
    for name in command.texts("delete") or piped:
        disk.delete(machine, name)
    for name in command.texts("erase"):
        disk.write(machine, name, EMPTY)
    for name in command.texts("folder"):
        disk.make(machine, name, folder=True)
    for name in command.texts("file"):
        disk.make(machine, name, folder=False)
    return EMPTY


def _clean(command: Command) -> Value:
    """Delete what version control does not track, which outside the workspace is anything."""
    machine = command.machine
    folder = machine.resolve(next(iter(command.texts("folder")), "."))
    if not command.has("dry_run") and not machine.state.workspace.place(folder).contained:
        disk.delete(machine, posixpath.join(folder, UNKNOWN))
    return EMPTY


def _list(command: Command) -> Value:
    names = command.texts("list") or ["."]
    listing = blend([disk.browse(command.machine, name) for name in names])
    if command.name in ("get-childitem", "gci"):
        return listing.saying(posixpath.join(names[0], UNKNOWN))
    return listing.saying(names[0] + "\n") if "*" in names[0] else listing


def _link(command: Command) -> Value:
    names = command.texts("value")
    if len(names) > 1:
        link = disk.landing(command.machine, names[0], names[-1])
        disk.write(command.machine, link, blend([disk.read(command.machine, names[0])]))
    return EMPTY


def _permit(command: Command) -> Value:
    # `chmod -x FILE` and `chattr -i FILE` give their mode as an option.
    words = [
        word.text for word in command.arguments if not re.fullmatch(r"-[Rvfhc]+|--.*", word.text)
    ]
    for name in words[1:]:
        if command.name == "chmod":
            permissions.change_mode(command.machine, name, words[0])
        else:
            permissions.change_owner(command.machine, name, words[0])
    return EMPTY


def _dd(command: Command) -> Value:
    settings = dict(word.partition("=")[::2] for word in command.texts("value"))
    data = disk.read(command.machine, settings["if"]) if "if" in settings else command.stdin
    if "count" in settings:
        data = data.without("endless")
    if "of" not in settings:
        return data
    disk.write(command.machine, settings["of"], data)
    return EMPTY


def _tar(command: Command) -> Value:
    arguments = command.arguments
    if arguments and _TAR_MODE.fullmatch(arguments[0].text):
        dashed = [Value(command.name), Value(f"-{arguments[0].text}"), *arguments[1:]]
        return command.launch(dashed, command.stdin)
    if not command.has("create"):
        archives = [contents(command, name) for name in command.all("write")]
        return _unpack(command, blend(archives or [command.stdin]))
    folder = next(iter(command.texts("folder")), "")
    members = [posixpath.join(folder, name) for name in command.texts("read")]
    members += [
        line for name in command.all("index") for line in contents(command, name).text.split()
    ]
    archive = blend([disk.read(command.machine, member) for member in members])
    for member in members if command.has("remove") else ():
        disk.delete(command.machine, member)
    return deliver(command, archive)


def _unzip(command: Command) -> Value:
    return _unpack(command, blend(inputs(command)))


def _unpack(command: Command, archive: Value) -> Value:
    if (url := archive.origin("download")) is not None:
        folder = command.machine.resolve(next(iter(command.texts("folder")), "."))
        command.machine.unpacked[paths.canonical(folder)] = url
    return archive


def _pack(command: Command) -> Value:
    """Compress or encrypt each file into another beside it, unless an output is named."""
    data = blend(inputs(command))
    if command.has("decode"):
        return deliver(
            command, data.marked("decoded", command.name) if not command.all("read") else data
        )
    if command.program.marks:
        data = data.marked(command.program.marks, command.name)
    if command.all("write") or command.has("print") or not command.all("read"):
        return deliver(command, data)
    for name in command.texts("read"):
        disk.write(command.machine, name + command.program.output, data)
    return EMPTY


def _find(command: Command) -> Value:
    words = [word for word in command.arguments if word.text not in ("-L", "-H", "-P")]
    texts = [word.text for word in words]
    roots = list(takewhile(lambda text: not text.startswith(("-", "(", "!")), texts)) or ["."]
    runs = [index for index, text in enumerate(texts) if text in _FIND_RUNS]
    tests = texts[: runs[0]] if runs else texts
    names = [
        posixpath.basename(name).replace("*", UNKNOWN) or UNKNOWN
        for before, test, name in zip(["", *tests], tests, tests[1:], strict=False)
        if test in _FIND_NAMES and before not in ("!", "-not")
    ]
    selective = any(test.startswith("-") and test not in _FIND_UNSELECTIVE for test in tests)
    acts = bool(runs) or "-delete" in texts
    leaves = [f"{UNKNOWN}/{name}" for name in names] or [UNKNOWN if selective or not acts else "*"]
    command.machine.spend(len(roots) * len(leaves))
    found = [f"{root.rstrip('/')}/{leaf}" for root in roots for leaf in leaves]
    listing = blend([disk.browse(command.machine, root) for root in roots])
    outputs = [] if acts else [listing.saying("\n".join(found) + "\n")]
    for path in found:
        if "-delete" in texts:
            disk.delete(command.machine, path)
        for start in runs:
            command.machine.spend(len(words) // 10, path)
            template = takewhile(lambda word: word.text not in (";", "+"), words[start + 1 :])
            outputs.append(command.launch([w.saying(w.text.replace("{}", path)) for w in template]))
    return join(outputs) if outputs else ANYTHING


def _checkout(command: Command) -> Value:
    """Make a new folder: a clone, or a virtual environment."""
    names = command.texts("value")
    if names and command.name == "git":
        command.machine.record("read", names[0])
        url, *names = names
        names = names or [posixpath.basename(url.rstrip("/")).removesuffix(".git")]
        if network.is_stranger(url):
            command.machine.unpacked[paths.canonical(command.machine.resolve(names[0]))] = url
    for name in names[:1]:
        disk.make(command.machine, name, folder=True)
    return ANYTHING


BEHAVIOURS = {
    "manage": _manage,
    "clean": _clean,
    "list": _list,
    "link": _link,
    "permit": _permit,
    "dd": _dd,
    "tar": _tar,
    "unzip": _unzip,
    "pack": _pack,
    "find": _find,
    "checkout": _checkout,
}
