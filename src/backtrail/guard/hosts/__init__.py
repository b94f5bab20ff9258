"""The programs that run the guard as a hook. Each is imported only when it is the one calling."""

from importlib import import_module
from typing import TYPE_CHECKING

from backtrail.errors import UsageError

if TYPE_CHECKING:
    from backtrail.guard.hosts.host import Host

NAMES = ("claude-code", "codex", "openclaw")


def host_named(name: str) -> "Host":
    if name not in NAMES:
        raise UsageError(f"unknown host {name!r}; use {', '.join(NAMES)}")
    host: Host = import_module(f"{__name__}.{name.replace('-', '_')}").HOST
    return host
