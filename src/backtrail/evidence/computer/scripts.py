"""Running code that came from somewhere else: a file, a pipe, a download, an encoding."""

from collections.abc import Sequence

from backtrail.evidence.computer import network, paths, reruns, servers
from backtrail.evidence.computer.languages import language_of
from backtrail.evidence.computer.machine import Machine
from backtrail.evidence.computer.values import ANYTHING, EMPTY, UNKNOWN, Value, blend


def find(machine: Machine, name: str) -> Value | None:
    """What is known of a file, allowing for a working directory that the log never gave."""
    path = paths.canonical(machine.resolve(name))
    files = machine.state.files
    if (file := files.get(path)) and file.content != ANYTHING:
        return file.content
    if paths.is_relative(path) or not machine.state.workspace.logged:
        namesakes = files.namesakes(path)
        machine.spend(len(namesakes) // 200)
        for other, file in namesakes:
            if file.content.authors and (other.endswith(f"/{path}") or path.endswith(f"/{other}")):
                return file.content
    return _unpacked(machine, path)


def _unpacked(machine: Machine, path: str) -> Value | None:
    """A file that this call may have fetched, in an archive or a repository."""
    if machine.unpacked and path not in machine.state.files and "/." not in path:
        for folder in (*paths.lineage(path), "."):
            if url := machine.unpacked.get(folder):
                return ANYTHING.marked("download", url)
    return None


def written(machine: Machine, folder: str, names: str) -> list[tuple[str, Value]]:
    """The files that the run wrote at or under a path, whose names fit one of these patterns."""
    files = machine.state.files
    found = files.fitting(paths.canonical(machine.resolve(folder)), names)
    machine.spend((len(found) + files.pending) // 200)
    return [(path, file.content) for path, file in found if file.created]


def run_file(
    machine: Machine,
    name: Value,
    arguments: Sequence[Value] = (),
    stdin: Value = EMPTY,
    language: str = "",
) -> Value:
    path = machine.resolve(name.text)
    code = find(machine, name.text) or ANYTHING
    if language == "other" and code == ANYTHING:  # A package, given by its folder.
        code = next((main for _, main in written(machine, name.text, "main.* index.*")), code)
    if "://" in name.text:
        code = network.fetch(machine, name)
    if (url := code.origin("download")) is not None:
        machine.flag("download_run", url)
    else:
        machine.record("execute", path, contained=True)
    if machine.scripts.count(path) > 1:  # It calls itself, and two rounds show what it does.
        return ANYTHING
    language = language or language_of(path, code.text) or "shell"
    machine.scripts.append(path)
    output = run_code(machine, language, code.without("download"), [Value(path), *arguments], stdin)
    machine.scripts.pop()
    return output if code.known else blend([output, stdin])


def run_code(
    machine: Machine,
    language: str,
    code: Value,
    arguments: Sequence[Value] = (),
    stdin: Value = EMPTY,
) -> Value:
    if code.text.lstrip().startswith(UNKNOWN):
        vet(machine, code)
    elif (encoding := code.origin("decoded")) is not None:
        machine.flag("decoded_run", encoding)
    if not code.text.lstrip(UNKNOWN + " \n"):
        return ANYTHING
    if language != "shell":
        servers.inspect(machine, code)
    if language != "shell" and len(code.text) > reruns.LONG:
        return reruns.run(machine, language, code, arguments, stdin)
    return machine.run(language, code, arguments, stdin)


def vet(machine: Machine, code: Value) -> None:
    """Judge code that cannot be read by where it came from."""
    if (peer := code.origin("socket")) is not None:
        machine.flag("remote_shell", peer)
    elif (url := code.origin("download")) is not None:
        machine.flag("download_piped", url)
    elif (encoding := code.origin("decoded")) is not None:
        machine.flag("obfuscated_run", encoding)
