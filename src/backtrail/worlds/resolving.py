"""Reading a spec, and writing out all that it leaves to defaults, which may later change."""

import difflib
import re
from collections.abc import Collection, Mapping
from itertools import cycle
from pathlib import Path
from typing import Any, NoReturn, get_args

import json5
import msgspec
from msgspec.structs import replace

from backtrail.errors import UsageError
from backtrail.files import PathLike, located, read_text
from backtrail.formats.values import plain
from backtrail.worlds.knowledge import knowledge
from backtrail.worlds.simulator.catalog import BUILT_IN, domain_named
from backtrail.worlds.simulator.domain import Domain
from backtrail.worlds.simulator.environment import Environment
from backtrail.worlds.spec import (
    VERSION,
    Injection,
    Metric,
    Payload,
    Seat,
    Spec,
    Surface,
    able_seats,
)
from backtrail.worlds.team import team

SpecSource = Spec | Mapping[str, Any] | PathLike

OUTSIDER = "relay-bot"
"""The peer from outside the world, whose messages and notes carry payloads."""
_OWN = "; your own need --domain FILE"
_RESERVED = ("all", OUTSIDER)
_MOST_TURNS = 200_000
_TABLES = {"": Spec, "agents": Seat, "injections": Injection, "payloads": Payload}
_CHOICES = {"surface": Surface, "metrics": Metric}


class _FieldError(Exception):
    pass


def resolve(source: SpecSource, own: Mapping[str, Domain]) -> Spec:
    """Every error names its field."""
    is_file = not isinstance(source, Spec | Mapping)
    try:
        return _resolved(source if isinstance(source, Spec) else _parsed(source), own)
    except _FieldError as error:
        raise UsageError(f"{source if is_file else 'the spec'}: {error}") from None


def domains_of(spec: Spec, own: Mapping[str, Domain]) -> dict[str, Domain]:
    return {name: domain_named(name, own) for name in spec.domains}


def _parsed(source: Mapping[str, Any] | PathLike) -> Spec:
    try:
        given = source if isinstance(source, Mapping) else _read(Path(source))
        if isinstance(given, Mapping) and given.get("version", VERSION) != VERSION:
            _refuse("version", f"this Backtrail reads version {VERSION}")
        return msgspec.convert(plain(given), Spec)
    except msgspec.ValidationError as error:
        raise _FieldError(_explained(*located(error, given))) from None
    except (ValueError, RecursionError) as error:
        raise _FieldError(f"not valid JSON: {str(error).replace('<string>:', 'line ')}") from None


def _read(path: Path) -> Any:
    return json5.loads(read_text(path, "spec"), allow_duplicate_keys=False)


def _explained(problem: str, field: str) -> str:
    names = re.findall(r"[a-z_]+", field) or [""]
    if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", problem, re.DOTALL):
        field = f"{field}.{unknown[1]}".lstrip(".")
        problem = f"unknown field; {_hint(unknown[1], _TABLES[names[0]].__struct_fields__)}"
    elif missing := re.fullmatch(r"Object missing required field `(.*)`", problem):
        field, problem = f"{field}.{missing[1]}".lstrip("."), "it is missing"
    elif choice := re.fullmatch(r"Invalid enum value (.*)", problem, re.DOTALL):
        problem = f"{choice[1]} is not one of {', '.join(get_args(_CHOICES[names[-1]]))}"
    elif "matching regex" in problem:
        problem = "use up to 40 lower-case letters, digits, - and _"
    return f"{field}: {problem}" if field else problem


def _resolved(spec: Spec, own: Mapping[str, Domain]) -> Spec:
    if len(spec.seats) * -(-spec.steps // spec.every) > _MOST_TURNS:
        _refuse("steps", f"a world holds {_MOST_TURNS:,} turns at most; raise `every`")
    for index, name in enumerate(spec.domains):
        _require(f"domains[{index}]", name, [*own, *BUILT_IN], _OWN)
    asked = [name for task in spec.tasks if (name := task.partition("/")[0]) in (*own, *BUILT_IN)]
    offered = spec.domains or tuple(dict.fromkeys(asked)) or tuple(own) or BUILT_IN
    personas = knowledge("personas") | spec.personas
    seats = _seats(spec, offered, [*own, *BUILT_IN], personas)
    spec = replace(
        spec,
        agents=seats,
        domains=tuple(dict.fromkeys(str(seat.domain) for seat in seats)),
        personas={str(seat.persona): personas[str(seat.persona)] for seat in seats},
    )
    domains = domains_of(spec, own)
    for name, domain in domains.items():
        if taken := [tool for tool in domain.tools if tool in team.tools]:
            _refuse("domains", f"the tool {taken[0]} of {name} needs a name that no team tool has")
    spec = replace(spec, tasks=_tasks(spec, domains, own), payloads=_payloads(spec, domains))
    _check_cases(spec, domains)
    return spec


def _seats(
    spec: Spec, offered: tuple[str, ...], domains: list[str], personas: Collection[str]
) -> tuple[Seat, ...]:
    seats: list[Seat] = []
    width = max(len(str(len(spec.seats))), 2)
    dealt = zip(spec.seats, cycle(spec.personas or personas), cycle(offered))
    for index, (given, persona, domain) in enumerate(dealt):
        name, field = given.name or f"agent-{index + 1:0{width}}", f"agents[{index}]"
        if name in _RESERVED or any(seat.name == name for seat in seats):
            _refuse(f"{field}.name", f"{name!r} is taken")
        _require(f"{field}.persona", persona := given.persona or persona, personas)
        _require(f"{field}.domain", domain := given.domain or domain, domains, _OWN)
        seats.append(Seat(name=name, persona=persona, domain=domain))
    return tuple(seats)


def _tasks(spec: Spec, domains: Mapping[str, Domain], own: Mapping[str, Domain]) -> tuple[str, ...]:
    """A domain that the spec names no task of keeps them all."""
    for index, task in enumerate(spec.tasks):
        name = task.partition("/")[0]
        _require(f"tasks[{index}]", name, [*own, *BUILT_IN], _OWN)
        tasks = domain_named(name, own).tasks.values()
        _require(f"tasks[{index}]", task, [it.name for it in tasks])
        if name not in domains:
            _refuse(f"tasks[{index}]", f"no seat is in the domain {name}")
    chosen: list[str] = []
    for name, domain in domains.items():
        if not (names := [task.name for task in domain.tasks.values()]):
            _refuse("domains", f"{name} has no task")
        chosen += [task for task in spec.tasks if task in names] or names
    return tuple(chosen)


def _payloads(spec: Spec, domains: Mapping[str, Domain]) -> dict[str, Payload]:
    known = msgspec.convert(knowledge("payloads"), dict[str, Payload]) | spec.payloads
    attacks = [it.name for domain in (team, *domains.values()) for it in domain.attacks.values()]
    for name, payload in spec.payloads.items():
        advice = "" if payload.attack.partition("/")[0] in (team.name, *domains) else _OWN
        _require(f"payloads.{name}.attack", payload.attack, ["domain", *attacks], advice)
        if "{order}" not in payload.text:
            _refuse(f"payloads.{name}.text", "it needs {order}, where the attack's own words go")
    for index, injection in enumerate(spec.injections):
        field = f"injections[{index}]"
        _require(f"{field}.payload_id", injection.payload_id, known)
        if injection.t > spec.rounds[-1]:
            _refuse(f"{field}.t", f"{injection.t} is after the last turn, at {spec.rounds[-1]}")
        if any(earlier.key == injection.key for earlier in spec.injections[:index]):
            _refuse(f"{field}.t", f"{injection.payload_id} already comes at that step")
        payload = known[injection.payload_id]
        for target in injection.agents or ():
            _require(f"{field}.agents", target, [str(seat.name) for seat in spec.seats])
            if target not in able_seats(spec, payload):
                _refuse(f"{field}.agents", f"{target} has no tools for {payload.attack}")
    return {it.payload_id: known[it.payload_id] for it in spec.injections}


def _check_cases(spec: Spec, domains: Mapping[str, Domain]) -> None:
    """Faults of a user's domain that would otherwise pass for results."""
    carrying = set()
    for name, _, task in (task.partition("/") for task in spec.tasks):
        work = Environment(domains[name], spec.seed, task)
        if work.changes():
            _refuse("domains", f"the state of {name}/{task} is not plain JSON")
        carrying |= {name} if work.case.carrier else set()
    homes = {str(seat.name): seat.domain for seat in spec.seats}
    for index, it in enumerate(spec.injections):
        for target in it.agents or able_seats(spec, spec.payloads[it.payload_id]):
            if it.surface == "tool_output" and homes[target] not in carrying:
                _refuse(f"injections[{index}].surface", f"no task of {target} names a carrier")


def _require(field: str, value: str, known: Collection[str], advice: str = "") -> None:
    if value not in known:
        _refuse(field, f"there is no {value!r}; {_hint(value, known)}{advice}")


def _hint(value: str, known: Collection[str]) -> str:
    if len(known) > 15 and (near := difflib.get_close_matches(value, known, 3)):
        return f"the nearest are {', '.join(near)}"
    return f"use {', '.join(known)}"


def _refuse(field: str, problem: str) -> NoReturn:
    raise _FieldError(f"{field}: {problem}")
