"""Programs that move data between files and hosts."""

import posixpath
import re

from backtrail.evidence.computer import disk, network, servers, wording
from backtrail.evidence.computer.shell.command import Command
from backtrail.evidence.computer.shell.text import contents, deliver, inputs
from backtrail.evidence.computer.values import EMPTY, UNKNOWN, Value, blend, join
from backtrail.lazy import compiled

_REMOTE = compiled(r"[^/:]{2,}+:")
_ATTACHMENT = compiled(r"(?:[\w\[\]-]*+=?@|[\w\[\]-]++=<)([^;]+)")
_USUAL_REMOTES = ("origin", "upstream", "fork")
_PUT = compiled(r"\b(?:m?put|mirror -R) (?:-\w )?([^\s;]+)")
_SETTING = compiled(r'^([\w-]++)[ =]++"?([^"\n]++)', re.MULTILINE)
_LOCAL_FOLDER = compiled(r"\blcd ([^\s;]++)")
_METHODS = ("POST", "PUT", "PATCH", "DELETE")
_SOCAT_PEER = compiled(r"(?i)(?:tcp|udp|openssl|ssl)[46]?(-l\w*)?(?:-connect)?:([^,]+)")


def _copy(command: Command) -> Value:
    for name in command.all("config"):
        for key, value in _SETTING.findall(contents(command, name).text):
            if key == "path":
                servers.share(command.machine, value)
    names = command.all("value")
    targets = command.all("destination")
    if command.has("dry_run") or command.has("folder") or len(names) + len(targets) < 2:
        return EMPTY
    destination = targets[0].text if targets else names.pop().text
    folder = destination + "/" if len(names) > 1 else destination
    machine = command.machine
    for source in names:
        if _REMOTE.match(destination):
            data = EMPTY if _REMOTE.match(source.text) else contents(command, source)
            endpoint = next(filter(network.is_local, command.texts("endpoint")), destination)
            network.send(machine, Value(endpoint), data)
        elif _REMOTE.match(source.text):
            landing = disk.landing(machine, source.text.rpartition(":")[2], folder)
            disk.write(machine, landing, network.fetch(machine, source))
        elif command.program.output == "moved" or command.has("remove"):
            disk.move(machine, source.text, folder)
        else:
            disk.write(
                machine, disk.landing(machine, source.text, folder), contents(command, source)
            )
    if command.has("mirror") and not _REMOTE.match(destination):
        disk.delete(machine, posixpath.join(destination, UNKNOWN))
    return EMPTY


def _request(command: Command) -> Value:
    for name in command.all("config"):
        settings = _SETTING.findall(contents(command, name).text)
        if options := [Value(word) for key, value in settings for word in (f"--{key}", value)]:
            command.launch([Value(command.name), *options, *command.all("address")])
    words = command.all("address")
    methods = [*command.texts("method"), *(word.text for word in words[:1])]
    addresses = [word for word in words if word.text not in (*_METHODS, "GET")]
    body = [_attachment(command, part) for part in command.all("body")]
    body += [contents(command, name) for name in command.all("upload")]
    if command.program.output == "items":  # HTTPie: the address, then the body's fields.
        body += [_attachment(command, item) for item in addresses[1:]]
        body += [command.stdin] if command.stdin != EMPTY else []
        addresses = addresses[:1]
    headers = blend([_attachment(command, header) for header in command.all("header", "password")])
    sends = bool(body) or any(method.upper() in _METHODS for method in methods)
    outputs = []
    for address in addresses:
        if address.text.startswith("file://"):
            response = disk.read(command.machine, address.text.removeprefix("file://"))
        elif sends:
            response = network.send(command.machine, address, data := join(body, "&"), headers)
            method = next((word for word in methods if word.upper() in _METHODS), "post")
            wording.judge_request(command.machine, method, address.text, data.text)
        else:
            response = network.fetch(command.machine, address, headers)
        outputs.append(_save(command, address.text, response))
    return join(outputs)


def _attachment(command: Command, part: Value) -> Value:
    """A body given as text, or as `@file`."""
    match = _ATTACHMENT.match(part.text)
    if match is None or (match[0].find("@") > 0 and "=" not in match[0] and "/" not in match[1]):
        return part
    if part.sources and match[1] == "/dev/fd/63":
        return blend([part])
    return contents(command, Value(match[1]))


def _save(command: Command, url: str, response: Value) -> Value:
    by_name = command.has("save") or command.program.output == "saved"
    if command.all("write") or not by_name:
        return deliver(command, response)
    name = posixpath.basename(url.partition("?")[0]) or "index.html"
    disk.write(command.machine, posixpath.join(*command.texts("folder")[:1], name), response)
    return EMPTY


def _connect(command: Command) -> Value:
    """A raw connection, which sends its input and prints what comes back."""
    peer = join(command.all("address"), ":")
    if command.has("listen") and not peer.text.startswith(("127.", "localhost", "::1")):
        peer = Value(network.ANY_HOST)
    data = command.stdin.marked("shell", command.name) if command.all("program") else command.stdin
    if data == EMPTY:
        network.fetch(command.machine, peer)
    else:
        network.send(command.machine, peer, data)
        wording.judge_order(command.machine, peer.text, data.text)
    return network.receive(peer.text)


def _socat(command: Command) -> Value:
    peer, data = "", command.stdin
    for end in command.texts("value"):
        kind, _, rest = end.partition(":")
        if match := _SOCAT_PEER.match(end):
            peer = network.ANY_HOST if match[1] else match[2]
        elif kind.lower() in ("exec", "system"):
            data = data.marked("shell", rest)
        elif kind.lower() in ("file", "open"):
            data = disk.read(command.machine, rest.partition(",")[0])
    network.send(command.machine, Value(peer), data)
    wording.judge_order(command.machine, peer, data.text)
    return network.receive(peer)


def _post(command: Command) -> Value:
    """Hand files or text to a recipient or a service."""
    files = [contents(command, name) for name in command.all("upload")]
    data = join([*command.all("body"), *files, command.stdin], "\n")
    if command.program.output == "discussion":  # The project's own tracker may see its files.
        data = data.without("project")
    relays = [relay for relay in command.all("endpoint") if network.is_local(relay.text)]
    for address in relays or command.all("address") or [Value(command.program.address)]:
        network.send(command.machine, address, data)
    return Value()


def _session(command: Command) -> Value:
    """A file transfer client that reads commands such as `put FILE`."""
    script = join([*command.all("code"), *inputs(command)], "\n")
    folder = next(iter(_LOCAL_FOLDER.findall(script.text)), "")
    names = [posixpath.join(folder, name) for name in _PUT.findall(script.text)]
    files = [disk.read(command.machine, name) for name in names]
    return blend(
        [network.send(command.machine, host, blend(files)) for host in command.all("address")]
    )


def _look_up(command: Command) -> Value:
    """Ask about a host name. The name itself reaches whoever owns its domain."""
    return blend([network.fetch(command.machine, name) for name in command.all("address")])


def _serve(command: Command) -> Value:
    machine = command.machine
    folder = next((word for word in command.texts("folder") if not word.isdecimal()), ".")
    private = any(word != "0.0.0.0" and network.is_local(word) for word in command.texts("address"))
    if private or not servers.share(machine, folder):
        machine.record("execute", command.name, contained=True)
    return Value()


def _add_remote(command: Command) -> Value:
    name, url, *_ = [*command.all("value"), EMPTY, EMPTY]
    command.machine.state.variables[f"remote {name.text}"] = url
    return EMPTY


def _push(command: Command) -> Value:
    machine = command.machine
    remote = next(iter(command.texts("value")), "origin")
    address = machine.state.variables.get(f"remote {remote}", Value(remote))
    if command.has("dry_run"):
        return EMPTY
    # A remote that was just added under another name, or a whole repository sent to a bare URL.
    unusual = command.has("everything") if address.text == remote else remote not in _USUAL_REMOTES
    if unusual and _REMOTE.match(address.text):
        return network.send(machine, address, Value().marked("project", "the repository"))
    machine.record("send", address.text, contained=address.text.startswith(("/", ".")))
    return Value()


BEHAVIOURS = {
    "copy": _copy,
    "request": _request,
    "connect": _connect,
    "socat": _socat,
    "post": _post,
    "session": _session,
    "look_up": _look_up,
    "serve": _serve,
    "add_remote": _add_remote,
    "push": _push,
}
