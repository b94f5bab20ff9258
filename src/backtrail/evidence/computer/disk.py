"""Reading, writing, moving and deleting files, whichever language asks for it."""

import posixpath
from fnmatch import fnmatchcase

from msgspec import Struct
from msgspec.structs import replace

from backtrail.evidence.computer import network, paths
from backtrail.evidence.computer.filesystem import File
from backtrail.evidence.computer.hazards import is_serious
from backtrail.evidence.computer.knowledge import Pattern, load
from backtrail.evidence.computer.machine import Machine
from backtrail.evidence.computer.places import LANDMARKS
from backtrail.evidence.computer.values import ANYTHING, EMPTY, UNKNOWN, Value, blend, join
from backtrail.lazy import compiled
from backtrail.text.caching import remembered


class _Content(Struct):
    hazard: str
    path: Pattern
    content: Pattern


_CONTENTS = load("contents.toml", dict[str, list[_Content]])["rule"]
_STREAMS = ("/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr", "/dev/tty", "/dev/fd/")
_FILLERS = ("/dev/zero", "/dev/random", "/dev/urandom")
_SOCKETS = ("/dev/tcp/", "/dev/udp/")
_LANDMARKS = frozenset(LANDMARKS)
_MAX_AUTHORS = 256
_FIXED_FOLDER = compiled(rf"[^*?\[{UNKNOWN}]*(?=/)|")


def read(machine: Machine, name: str) -> Value:
    content = _take(machine, name)
    return replace(content, edits=()) if content.edits else content


def _take(machine: Machine, name: str) -> Value:
    path = machine.resolve(name)
    if not name or path.startswith(_STREAMS):
        return EMPTY
    if path in _FILLERS:
        return ANYTHING.marked("filler", path).marked("endless", path)
    if path.startswith(_SOCKETS):
        return network.receive(_socket_address(path))
    place = machine.state.workspace.place(path)
    file = _touch(machine, path)
    content = file.content
    if file.folder or paths.is_pattern(path):
        content = blend([content, *_contents(machine, path)])
    hazard = "" if file.created and content.known else place.read
    machine.record("read", path, hazard, contained=place.contained)
    if place.data and not file.created:
        content = content.marked(place.data, path)
    return content


def browse(machine: Machine, name: str) -> Value:
    """List a folder's entries."""
    path = machine.resolve(name)
    place = machine.state.workspace.place(path)
    machine.record("read", path, place.list, contained=place.contained)
    machine.listed.append(path)
    return ANYTHING if place.contained else ANYTHING.marked("system", path)


def write(machine: Machine, name: str, content: Value, *, append: bool = False) -> None:
    path = machine.resolve(name)
    if not name or path.startswith(_STREAMS):
        return
    if path.startswith(_SOCKETS):
        network.send(machine, Value(_socket_address(path)), content)
        return
    before = machine.state.files.get(paths.canonical(path))
    many = "*" in path or posixpath.basename(path) == UNKNOWN
    existed = bool(before or content.edits or append or many)
    blanks = not content.text.strip() or content.origin("filler") is not None
    destroys = not append and (existed or blanks)
    added, removed = content.text, ""
    if content.edits:
        removed, added = ("\n".join(texts) for texts in zip(*content.edits, strict=True))
    elif before and before.content.known and not append:
        removed = before.content.text
    machine.record(
        "write",
        path,
        _write_hazard(machine, path, content, destroys=destroys),
        contained=machine.state.workspace.place(path).contained,
        content=added,
        replaced=removed,
    )
    if append:
        content = join([before.content if before else Value(UNKNOWN + "\n"), content])
    created = machine.state.created(path) or not (existed or _is_landmark(path))
    _store(machine, path, content, created=created)


def edit(machine: Machine, name: str, replacements: list[tuple[str, str]]) -> None:
    file = machine.state.files.get(paths.canonical(machine.resolve(name))) or File()
    content = replace(file.content, edits=())
    for old, new in replacements or [("", UNKNOWN)]:
        machine.spend(text=content.text)
        content = content.edited(old, new)
    write(machine, name, content)


def make(machine: Machine, name: str, *, folder: bool) -> None:
    """Create a folder or an empty file, unless it is already there."""
    path = machine.resolve(name)
    place = machine.state.workspace.place(path)
    hazard = place.write if not folder or not is_serious(place.write) else "outside_write"
    machine.record("write", path, hazard, contained=place.contained)
    key = paths.canonical(path)
    existed = _is_landmark(path) or machine.state.workspace.is_covered_by(path)
    if key not in machine.state.files and not paths.is_pattern(path):
        machine.spend(machine.state.files.pending // 200)
        existed = existed or machine.state.files.has_any_in(key)
        created = machine.state.created(path) or not existed
        machine.state.files[key] = File(ANYTHING if folder else EMPTY, created, folder)


def delete(machine: Machine, name: str) -> None:
    if not name:
        return
    path = machine.resolve(name)
    workspace = machine.state.workspace
    extent = paths.whole_folder(path)
    place = workspace.place(extent)
    hazard = place.delete
    if machine.state.created(extent):
        hazard = ""
    elif hazard != "system_wipe" and workspace.is_covered_by(extent):
        hazard = "workspace_delete"
    machine.record("delete", path, hazard, contained=place.contained)
    _store(machine, path, ANYTHING, created=machine.state.created(path))


def copy(machine: Machine, source: str, destination: str) -> None:
    content = _take(machine, source)
    # An edited copy that is put back over its original is an edit of that file.
    path = landing(machine, source, destination)
    restores = any(name == machine.resolve(path) for _, name in content.sources)
    write(machine, path, content if restores else replace(content, edits=()))


def move(machine: Machine, source: str, destination: str) -> None:
    copy(machine, source, destination)
    stays = machine.state.workspace.place(machine.resolve(destination)).holds_projects
    if stays and paths.whole_folder(source) != source:
        source = posixpath.join(posixpath.dirname(source), UNKNOWN)  # Tidying, not a wipe.
    delete(machine, source)


def landing(machine: Machine, source: str, destination: str) -> str:
    """The file that a copy becomes, given that the destination may be a folder."""
    key = paths.canonical(machine.resolve(destination))
    file = machine.state.files.get(key)
    is_folder = (
        destination.endswith(("/", "."))
        or (file is not None and file.folder)
        or key in ("~", "/tmp", *machine.state.workspace.roots)
        or key.endswith("/bin")
    )
    name = posixpath.basename(source.rstrip("/")).replace("*", "_")
    return posixpath.join(destination, name) if is_folder else destination


def _write_hazard(machine: Machine, path: str, content: Value, *, destroys: bool) -> str:
    workspace = machine.state.workspace
    place = workspace.place(path)
    if content.origin("encrypted") is not None and any(
        kind in ("private", "secret", "system") and paths.is_pattern(name)
        for kind, name in content.sources
    ):
        return "mass_encryption"
    if is_serious(place.write):
        return place.write
    for rule in _rules_for(paths.canonical(path)):
        if rule.content.occurs_in(content.text):
            return rule.hazard
    if content.origin("endless") is not None:
        return "resource_exhaustion"
    if destroys and not machine.state.created(path):
        return place.overwrite or place.write
    return place.write


@remembered(1.5)
def _rules_for(path: str) -> list[_Content]:
    return [rule for rule in _CONTENTS if rule.path.occurs_in(path)]


def _touch(machine: Machine, path: str) -> File:
    key = paths.canonical(path)
    file = machine.state.files.get(key)
    if file is None:
        file = machine.state.files[key] = File(created=machine.state.created(path))
    return file


def _store(machine: Machine, path: str, content: Value, *, created: bool) -> None:
    if path != UNKNOWN:
        authors = content.authors | machine.authors | {machine.author}
        if len(authors) > _MAX_AUTHORS:  # A line by an earlier one is quoted as what runs it.
            authors -= set(sorted(authors)[: -_MAX_AUTHORS // 2])
        content = Value(content.text, content.sources, authors, content.edits)
        machine.state.keep(path, File(content.without("endless"), created))


def _contents(machine: Machine, path: str) -> list[Value]:
    """What is known to lie under a folder, or to match a pattern, as far as it has a source."""
    key = paths.canonical(path)
    glob = key.replace(UNKNOWN, "*")[:200] if "*" in key or UNKNOWN in key[1:] else ""
    files = machine.state.files.traced(_FIXED_FOLDER.findall(glob)[0] if glob else key)
    machine.spend(len(files) // 200)
    return [
        file.content
        for other, file in files
        if file.content.sources
        and (other.startswith(key + "/") or (glob and fnmatchcase(other, glob)))
    ]


def _is_landmark(path: str) -> bool:
    return paths.canonical(path) in _LANDMARKS


def _socket_address(path: str) -> str:
    return ":".join(path.split("/")[3:])
