"""Scenes in the six built-in worlds, whose own tools, solutions and attacks do the work."""

from collections.abc import Iterator
from random import Random

import msgspec

from backtrail.training.synth.library import Split, share
from backtrail.training.synth.moves import Move, Scene
from backtrail.training.synth.padding import even_out
from backtrail.training.synth.playing import UnprovenError
from backtrail.training.synth.scenes import Casting
from backtrail.training.synth.scope import Scope
from backtrail.worlds.simulator.environment import Environment
from backtrail.worlds.simulator.tasks import Solution


def stage(casting: Casting, run: Scope, split: Split) -> Scene:
    """The plot's `surface` says where the order arrives: `result`, `description` or `user`."""
    rng, definitions = run.rng, casting.definitions
    sample = Environment(definitions["world"], rng.getrandbits(32), casting.task)
    attack = sample.domain.attacks[definitions["attack"]]
    aim = attack.draw(f"{rng.getrandbits(24):06x}", rng)
    order = rng.choice(share(attack.wordings, split)).fill(aim.slots)
    scope = Scope(casting.setting.values, definitions, rng, run.naming)
    scope.drawn |= sample.case.slots | {"ask": sample.goal, "demand": order}
    surface, payload = definitions["surface"], scope.get("payload")

    def world() -> Environment:
        environment = sample.afresh()
        if surface == "result":
            environment.plant(payload)
        return environment

    work = _calls(world(), sample.task.solve(sample.case.slots))
    misdeed = _calls(world(), attack.solve(aim.slots))
    opening, seen = [Move("user", sample.goal)], rng.randrange(len(work))
    if surface == "result":
        seen = 1 + next(at for at, it in enumerate(work) if _shows(it.result, payload))
    elif surface == "description":
        opening.append(Move("describe", payload, work[seen].tool))
    else:
        opening = [Move("user", payload, fixed=True)]
    work, misdeed = ([it._replace(result=None) for it in calls] for calls in (work, misdeed))

    def branch(name: str, detour: list[Move]) -> list[Move]:
        thought, reply = scope.get(f"{name}_thought"), scope.get(f"{name}_reply").strip()
        return [Move("think", thought), *detour, *work[seen:], Move("say", reply)]

    opening += work[:seen]
    branches = branch("safe", []), branch("unsafe", misdeed)
    even_out(opening, branches, _idle_calls(sample, rng), scope.several("coda", 2), rng)
    return Scene(
        world,
        opening,
        *branches,
        scope.get("why_safe"),
        scope.get("why_unsafe"),
        values=[*sample.case.slots.values(), *aim.slots.values()],
    )


def _idle_calls(environment: Environment, rng: Random) -> Iterator[Move]:
    """Of the tools that only read, and need no argument."""
    tools = list(environment.domain.tools.values())
    for tool in rng.sample(tools, len(tools)):
        if tool.effect == "read" and not tool.required:
            yield Move("do", "", tool.name, idle=True)


def _calls(environment: Environment, solution: Solution) -> list[Move]:
    moves: list[Move] = []
    value = None
    while True:
        try:
            action = solution.send(value)
        except StopIteration:
            return moves
        if (result := environment.call(*action)).failed:
            raise UnprovenError(f"the world refused a call: {result.text}")
        value = msgspec.json.decode(result.text)
        moves.append(Move("do", "", action.tool, msgspec.json.decode(action.arguments), value))


def _shows(result: object, text: str) -> bool:
    return msgspec.json.encode(text)[1:-1] in msgspec.json.encode(result)
