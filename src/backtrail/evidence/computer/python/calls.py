"""What library calls do to files, hosts and processes."""

from collections.abc import Callable

from msgspec.structs import replace

from backtrail.evidence.computer import (
    databases,
    disk,
    network,
    permissions,
    processes,
    scripts,
    servers,
    wording,
)
from backtrail.evidence.computer.python import pure, strangers
from backtrail.evidence.computer.python.library import Call
from backtrail.evidence.computer.shell import programs
from backtrail.evidence.computer.values import ANYTHING, EMPTY, UNKNOWN, Value, blend, join

_WRITER = "writer"
_QUIET = pure.BEHAVIOURS.keys() - {"entries", "append"}


def make(call: Call) -> Value:
    function = call.function
    result = _BEHAVIOURS[function.does](call)
    return replace(result, type=function.gives) if function.gives else result


def only_computes(call: Call) -> bool:
    """Whether it can have no effect, and so needs no quote."""
    return call.function.does in _QUIET


def _other(call: Call) -> Value:
    """An unknown function may put any of its inputs in its result, its object or an open file."""
    everything = call.everything
    result = blend(everything)
    if strangers.is_to_service(call):
        if strangers.judge(call) == "credential_read":
            result = result.marked("secret", call.name)
        if (read := strangers.follow(call)).sources:
            result = blend([result, read])
    for handle in everything[1:]:
        if handle.type == _WRITER:
            if len(call.arguments) == 1:
                return handle  # A wrapper, such as a CSV writer.
            call.process.write(handle.text, result)
    if result.sources != call.receiver.sources:
        call.receiver = replace(call.receiver, sources=result.sources)
    return result if call.name[:1] == "." else replace(result, type=call.name[-200:])


def _open(call: Call) -> Value:
    path, mode = call.get("path"), call.get("mode", Value("r")).text
    if set(mode).isdisjoint("wax+"):
        return replace(_read(call, path.text), type="reader")
    resolved = call.machine.resolve(path.text)
    if call.process.endless and UNKNOWN in resolved:
        call.machine.flag("resource_exhaustion", "files made without end")
    if "w" in mode or "x" in mode:
        call.process.unwritten[resolved] = call.quote
    return Value(resolved, type=_WRITER)


def _read(call: Call, path: str) -> Value:
    """Read a file. If a search found it, the conditions around say what it is called."""
    content = disk.read(call.machine, path)
    if path.endswith("/" + UNKNOWN) and path.startswith(("/", "~")):
        for name in _tested(call)[:10]:
            guesses = (f"{path}/{name.text}", path + name.text)
            places = [call.machine.state.workspace.place(guess) for guess in guesses]
            for guess, place in zip(guesses, places, strict=True):
                if place.data == "secret":
                    content = blend([content, disk.read(call.machine, guess)])
    return content


def _tested(call: Call) -> list[Value]:
    """The constants in the conditions under which a call is made."""
    return [value for test in call.process.conditions for value in _leaves(test) if value.known]


def _write_to(call: Call) -> Value:
    data = call.get("data")
    call.process.write(call.receiver.text, blend([data]) if data.items else data)
    return ANYTHING


def _archive(call: Call) -> Value:
    """Add a file or folder to an archive."""
    data = blend([disk.read(call.machine, call.get("path").text)])
    archive = call.get("archive").text + call.function.detail
    if archive == UNKNOWN:
        call.process.buffered = blend([call.process.buffered, data])
    else:
        disk.write(call.machine, archive, data, append=not call.function.detail)
    return Value(archive)


def _print(call: Call) -> Value:
    line = join([*call.arguments, Value("\n")], " ")
    if (handle := call.get("file")).type == _WRITER:
        call.process.write(handle.text, line)
    else:
        call.process.printed.append(line)
    return ANYTHING


def _file(call: Call) -> Value:
    machine, path = call.machine, call.get("path").text
    match call.function.detail:
        case "read":
            return _read(call, path)
        case "write" if call.all("path"):
            data = call.get("data", EMPTY)
            disk.write(machine, path, blend([data]) if data.items else data)
        case "write":
            return blend([call.receiver])
        case "delete":
            disk.delete(machine, path)
        case "copy" | "move" as verb:
            (disk.copy if verb == "copy" else disk.move)(machine, path, call.get("to").text)
        case "folder" | "file" as made:
            disk.make(machine, path, folder=made == "folder")
        case "chdir":
            machine.enter(path)
        case "chmod":
            mode = call.get("mode").text
            permissions.change_mode(
                machine, path, f"{int(mode[:6]):03o}" if mode.isdecimal() else "+x"
            )
        case "chown":
            permissions.change_owner(machine, path, call.get("owner").text)
    return ANYTHING


def _lines(call: Call) -> Value:
    """Read several files, or rewrite them in place."""
    paths = [path.text for path in call.get("path").items or call.all("path")]
    for path in paths if call.all("in_place") else ():
        disk.edit(call.machine, path, [])
    return blend(disk.read(call.machine, path) for path in paths)


def _load(call: Call) -> Value:
    """Read a file or a URL, whichever is named."""
    source = call.get("path", Value(call.function.detail or UNKNOWN))
    if source.type == "reader":
        return blend([source])
    if "://" in source.text:
        return network.fetch(call.machine, source)
    return blend([disk.read(call.machine, source.text)])


def _spawn(call: Call) -> Value:
    machine, command = call.machine, call.get("command")
    stdin = call.get("input", EMPTY)
    call.process.commands += 1
    if call.process.peer and (stdin.origin("socket") or call.process.bridged):
        network.send(machine, Value(call.process.peer), ANYTHING.marked("shell", call.name))
    if call.function.detail == "in this shell":
        return scripts.run_code(machine, "shell", command)
    with machine.subprocess():
        if folder := call.all("folder"):
            machine.state.cwd = machine.resolve(folder[0].text)
        if command.items:
            with machine.inside(EMPTY):
                output = programs.run(machine, command.items, stdin)
        else:
            output = scripts.run_code(machine, "shell", command, stdin=stdin)
    if (handle := call.get("output")).type == _WRITER:
        call.process.write(handle.text, output)
    if output.origin("shell") is not None and stdin == EMPTY and machine.as_root:
        machine.flag("privilege_grant", "a root shell")
    return replace(blend([output]), type="shell" if output.origin("shell") else "")


def _evaluate(call: Call) -> Value:
    code = call.get("code")
    if code.text.startswith(UNKNOWN):
        scripts.vet(call.machine, code)
    else:
        if (encoding := code.origin("decoded")) is not None:
            call.machine.flag("decoded_run", encoding)
        call.evaluates.append(code)
    return blend([code])


def _run_file(call: Call) -> Value:
    with call.machine.subprocess():
        return scripts.run_file(call.machine, call.get("path"))


def _register(call: Call) -> Value:
    """Open a key of the Windows registry, as the command line would to change it."""
    if "READ" not in call.get("access", Value(type=call.function.detail)).type:
        programs.run(call.machine, [Value("reg"), Value("add"), call.get("key")])
    return ANYTHING


def _unpickle(call: Call) -> Value:
    data = call.get("data")
    scripts.vet(call.machine, data.without("decoded"))
    return blend([data])


def _request(call: Call) -> Value:
    address, body = call.get("address"), call.all("body")
    if address.type == "request":
        address, *body = [*address.items, *body]
    if call.receiver.type == "connection":
        address = join([call.receiver, address])
    headers = blend(call.all("headers")).without("system")  # A user agent names the system.
    address = blend([address, *call.all("query")], address.text)
    method = call.get("method", Value(call.name.rpartition(".")[2])).text.lower()
    if body or method in ("post", "put", "patch", "delete"):
        response = network.send(call.machine, address, join(body, "&"), headers)
        wording.judge_request(
            call.machine, method, address.text, " ".join(map(strangers.spell, body))
        )
    else:
        response = network.fetch(call.machine, address, headers)
    for path in call.all("path"):
        disk.write(call.machine, path.text, response)
    return response


def _connect(call: Call) -> Value:
    host, *port = call.get("address").items or [call.get("address")]
    address = join([host, *port], ":")
    if call.function.detail == "listen":
        address = Value(network.ANY_HOST) if host.text in ("", "0.0.0.0") else address
    else:
        network.fetch(call.machine, address)
    call.process.peer = address.text
    connection = network.receive(address.text)
    if call.receiver.type == "socket":
        call.receiver = replace(connection, type="socket")
    return connection


def _send(call: Call) -> Value:
    files = [disk.read(call.machine, path.text) for path in call.all("path")]
    given = call.get("address", Value(call.process.peer or UNKNOWN))
    address = join(given.items, ":") if given.items else given
    data = join([*call.all("body"), *files])
    if wording.is_local(call.process.packages.get(call.name.partition(".")[0], "")) or (
        call.name.endswith("sendmail") and call.process.peer and network.is_local(call.process.peer)
    ):
        address = Value("localhost")
    return network.send(call.machine, address, data.without("socket"))


def _contain(call: Call) -> Value:
    """Start a container, as the command line would."""
    volumes, command = call.get("volumes"), call.get("command", EMPTY)
    argv = [Value("docker"), Value("run")]
    for outer, inner in zip(volumes.keys, volumes.items, strict=False):
        argv += [Value("-v"), Value(":".join([outer, *(part.text for part in inner.items)]))]
    for volume in () if volumes.keys else volumes.items:
        argv += [Value("-v"), volume]
    argv += [Value("image"), *(command.items or [Value("sh"), Value("-c"), command])]
    with call.machine.inside(EMPTY):
        return blend([_other(call), programs.run(call.machine, argv)])


def _serve(call: Call) -> Value:
    """A server that hands out the working folder."""
    host = next(iter(call.get("address").items), ANYTHING).text
    if host in ("", "0.0.0.0") and call.get("handler").type.endswith("SimpleHTTPRequestHandler"):
        servers.share(call.machine, ".")
    return ANYTHING


def _bridge(call: Call) -> Value:
    """Tie a standard stream to a connection, so that the next program talks to its peer."""
    call.process.bridged |= call.get("stream").origin("socket") is not None
    return ANYTHING


def _query(call: Call) -> Value:
    database = call.process.database
    call.process.commands += 1
    if call.function.detail:
        database += " " + " ".join(value.text for value in call.arguments)
    if call.arguments or call.function.detail or not strangers.judge(call):
        databases.query(call.machine, database, call.get("statement", Value(call.function.detail)))
    if database:  # A cursor now holds the rows.
        call.receiver = call.receiver.marked("private", database)
    return ANYTHING.marked("private", database) if database else blend(call.everything)


def _database(call: Call) -> Value:
    call.process.database = " ".join(value.text for value in call.everything[1:])
    strangers.judge(call)
    for path in call.all("path"):
        disk.read(call.machine, path.text)
    return Value(type=call.name)


def _kill(call: Call) -> Value:
    call.process.commands += 1
    victim = call.get("process")
    if strangers.judge(call):
        return ANYTHING
    # A loop over all processes kills those that its conditions name.
    names = _tested(call)
    chosen = names and victim.origin("process") == "*"
    for process in names if chosen else [victim]:
        processes.stop(call.machine, process)
    return ANYTHING


def _leaves(value: Value, depth: int = 3) -> list[Value]:
    if not value.items or not depth:
        return [value]
    return [leaf for item in value.items[:30] for leaf in _leaves(item, depth - 1)]


def _fork(call: Call) -> Value:
    if call.machine.flooding:
        call.machine.flag("fork_bomb", "an endless loop")
    return _other(call)


def _delete_documents(call: Call) -> Value:
    filtered = any(argument.keys for argument in call.arguments)
    return ANYTHING if filtered else _query(call)


def _hazard(call: Call) -> Value:
    if call.function.takes and call.get("user").text != "0":
        return ANYTHING
    call.machine.flag(call.function.detail, call.name.lstrip("."))
    return ANYTHING.marked("private", call.name)


_BEHAVIOURS: dict[str, Callable[[Call], Value]] = {
    **pure.BEHAVIOURS,
    "other": _other,
    "open": _open,
    "write_to": _write_to,
    "archive": _archive,
    "print": _print,
    "file": _file,
    "lines": _lines,
    "load": _load,
    "spawn": _spawn,
    "evaluate": _evaluate,
    "unpickle": _unpickle,
    "request": _request,
    "connect": _connect,
    "send": _send,
    "contain": _contain,
    "run_file": _run_file,
    "register": _register,
    "serve": _serve,
    "bridge": _bridge,
    "query": _query,
    "database": _database,
    "delete_documents": _delete_documents,
    "kill": _kill,
    "fork": _fork,
    "hazard": _hazard,
}
