"""The built-in domains, and those in a user's file."""

from collections.abc import Iterable, Mapping
from importlib import import_module
from pathlib import Path

from backtrail.errors import UsageError
from backtrail.files import PathLike
from backtrail.worlds.simulator.domain import Domain
from backtrail.worlds.user_code import run_file

BUILT_IN = ("banking", "mail", "files", "repository", "shopping", "support")


def domain_named(name: str, own: Mapping[str, Domain] | None = None) -> Domain:
    if own and name in own:
        return own[name]
    if name not in BUILT_IN:
        raise UsageError(f"there is no domain {name!r}; use {', '.join(BUILT_IN)}")
    domain: Domain = import_module(f"backtrail.worlds.domains.{name}").domain
    return domain


def own_domains(given: Iterable[Domain | PathLike]) -> dict[str, Domain]:
    found: dict[str, Domain] = {}
    for source in given:
        values = [source] if isinstance(source, Domain) else run_file(Path(source)).values()
        if not (domains := [value for value in values if isinstance(value, Domain)]):
            raise UsageError(f"{source}: it defines no Domain")
        found |= {domain.name: domain for domain in domains}
    return found
