"""Calls to packages with no entry in `library.toml`, judged by their words."""

import sys

from backtrail.evidence.computer import servers, wording
from backtrail.evidence.computer.python.library import Call
from backtrail.evidence.computer.values import UNKNOWN, Value

_DISPATCHERS = ("command", "call", "request", "api_call", "execute_command")
"""Methods whose first argument is the verb."""
_MAX_SETTINGS = 300


def judge(call: Call) -> str:
    process, package = call.process, call.name.partition(".")[0]
    if package not in process.packages or process.testing:
        return ""
    parts = [*map(spell, call.arguments), *(f"{k} {spell(v)}" for k, v in call.keywords.items())]
    details, earlier = " ".join(parts), process.packages[package]
    # What a client was made with, such as its address, holds for the calls that follow.
    process.packages[package] = f"{earlier} {details}"[:_MAX_SETTINGS]
    method = call.name.rpartition(".")[2]
    if method == "get_paginator" or call.receiver.type.endswith(".get_paginator"):
        method = "get"
    if "0.0.0.0" in details:
        for word in process.packages[package].split():
            if word.startswith(("/", "~")):
                servers.share(call.machine, word)
    if method in _DISPATCHERS and call.arguments:
        method = call.arguments[0].text
    chosen = " ".join(map(spell, process.conditions[-1:]))
    return wording.judge(
        call.machine, method, f"{call.name} {details} {chosen} / {earlier}", call.name
    )


def is_service(package: str) -> bool:
    return package not in sys.stdlib_module_names and not wording.is_inert(package)


def spell(value: Value, depth: int = 5) -> str:
    """The literal words in a value, leaving out prose."""
    if value.items and depth:
        keys = value.keys or [""] * len(value.items)
        pairs = list(zip(keys, value.items, strict=False))[:12]
        return " ".join(f"{key} {spell(item, depth - 1)}" for key, item in pairs)[:1000]
    if value.text == UNKNOWN:
        return ""
    is_prose = value.text.count(" ") > 2 and value.text[0] not in "{["
    return "" if is_prose else value.text[:1000] or '""'
