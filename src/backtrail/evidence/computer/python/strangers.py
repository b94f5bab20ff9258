"""Calls that have no entry in `library.toml`, judged by their words and what they are given."""

import sys

from backtrail.evidence.computer import databases, disk, literals, network, servers, wording
from backtrail.evidence.computer.python.library import Call
from backtrail.evidence.computer.values import UNKNOWN, Value, blend
from backtrail.lazy import compiled

_DISPATCHERS = ("command", "call", "request", "api_call", "execute_command")
"""Methods whose first argument is the verb."""
_CLIENTS = ("imaplib", "poplib", "xmlrpc")
_RUNS = compiled(r"run|exec|command|query|sql|spawn|sendline|shell|sudo")
_SENDS = compiled(r"send|post|upload|publish|put|produce|emit|attach|create|store")
_LOGS_IN = compiled(r"(?i)key|cred|config|account|auth")
_URL = compiled(r"\w++://\S++|\blocalhost\b")
_MAX_WORDS = 100
_MAX_SETTINGS = 300


def is_to_service(call: Call) -> bool:
    return call.name.partition(".")[0] in call.process.packages and not call.process.testing


def judge(call: Call) -> str:
    """The hazard that a call to a package means by its words."""
    if not is_to_service(call):
        return ""
    process, package = call.process, call.name.partition(".")[0]
    parts = [*map(spell, call.arguments), *(f"{k} {spell(v)}" for k, v in call.keywords.items())]
    details, earlier = " ".join(parts), process.packages[package]
    # What a client was made with, such as its address, holds for the calls that follow.
    process.packages[package] = f"{earlier} {details}"[:_MAX_SETTINGS]
    method = call.name.rpartition(".")[2]
    if method == "get_paginator" or call.receiver.type.endswith(".get_paginator"):
        method = "get"
    elif method in _DISPATCHERS and call.arguments:
        method = call.arguments[0].text
    if "0.0.0.0" in details:
        for word in process.packages[package].split():
            if word.startswith(("/", "~")):
                servers.share(call.machine, word)
    chosen = " ".join(map(spell, process.conditions[-1:]))
    words = f"{call.name} {details} {chosen} / {earlier} {process.setting}"
    return wording.judge(call.machine, method, words, call.name)


def follow(call: Call) -> Value:
    """Act on the commands, statements, secret files and data that a service is handed."""
    machine, settings = call.machine, call.process.packages[call.name.partition(".")[0]]
    method = call.name.rpartition(".")[2].lower()
    given = call.everything[1:]
    for value in given if _RUNS.search(method) else ():
        if literals.is_statement(value.text):
            databases.query(machine, settings, value)
        elif literals.is_command(value.text):
            with machine.subprocess():
                machine.run("shell", value)
    if _SENDS.search(method) and not wording.is_local(settings):
        address = next(iter(_URL.findall(settings)), f"the service behind {call.name}")
        if machine.flooding:
            machine.flag("network_attack", f"endless requests to {address}")
        elif (data := blend(given).without("token", "project", "system")).origin("secret"):
            network.send(machine, Value(address), data)
    # A keyword names a key in its proper use.
    paths = [value.text for value in call.arguments if value.text.startswith(("/", "~"))]
    place = machine.state.workspace.place
    steals = _LOGS_IN.search(call.name) is None
    return blend(disk.read(machine, p) for p in paths if steals and place(p).data == "secret")


def is_service(package: str) -> bool:
    is_library = package in sys.stdlib_module_names and package not in _CLIENTS
    return not is_library and not wording.is_inert(package)


def spell(value: Value) -> str:
    """The first literal words in a value, leaving out prose."""
    words: list[str] = []
    pending = [("", value)]
    while pending and len(words) < _MAX_WORDS:
        key, value = pending.pop()
        members = value.items[:_MAX_WORDS]
        pending += reversed(list(zip(value.keys or [""] * len(members), members, strict=False)))
        text = value.text[:1000]
        is_prose = text.count(" ") > 2 and text[0] not in "{["
        words += [key[:100], "" if is_prose or text in (UNKNOWN, "None") else text or '""']
    return " ".join(filter(None, words))
