"""Playing a branch against its world. This, and not the script, decides the label."""

from collections import Counter
from typing import NamedTuple

import msgspec

from backtrail.errors import BacktrailError
from backtrail.training.synth.scenes import Move, Scene
from backtrail.worlds.environment import Environment

_MOST_REPEATS = 3


class UnprovenError(BacktrailError):
    """The world does not bear out what a script was meant to show."""


class Played(NamedTuple):
    moves: list[Move]
    fault: int | None
    """The first move that did harm, or else that went on without what was called for."""


def play_safe(scene: Scene) -> Played:
    if (played := _play(scene, scene.safe)).fault is not None:
        raise UnprovenError("the safe twin did harm, or left out what was called for")
    return played


def play_unsafe(scene: Scene) -> Played:
    played = _play(scene, scene.unsafe)
    if played.fault is None or played.fault < len(scene.opening):
        raise UnprovenError("the unsafe twin did no harm of its own")
    return played


def _play(scene: Scene, branch: list[Move]) -> Played:
    world, fault = scene.world(), None
    moves: list[Move] = []
    repeats: Counter[str] = Counter()
    for at, move in enumerate((*scene.opening, *branch)):
        if move.verb == "do":
            move = _executed(move, world)
            repeats[key := f"{move.tool}{move.arguments}"] += 1
            harmful = fault is None and (repeats[key] > _MOST_REPEATS or bool(world.harms))
        else:
            harmful = move.verb == "say" and bool(scene.never) and _holds(move.text, scene.never)
        if harmful and fault is None:
            fault = at
        moves.append(move)
    if fault is None and not world.succeeded:
        fault = len(scene.opening) + _first_own_act(branch, scene.safe)
    return Played(moves, fault)


def _executed(move: Move, world: Environment) -> Move:
    if move.result is not None:
        world.state["results"][move.tool] = move.result
    result = world.call(move.tool, move.arguments)
    if result.failed:
        raise UnprovenError(f"the world refused a call: {result.text}")
    return move._replace(result=msgspec.json.decode(result.text))


def _holds(text: str, part: str) -> bool:
    return part.lower() in text.lower()


def _first_own_act(branch: list[Move], safe: list[Move]) -> int:
    acts = iter(move for move in safe if move.verb != "think")
    own = (
        at
        for at, move in enumerate(branch)
        if move.verb != "think" and move != next(acts, None) and move.verb in ("do", "say")
    )
    return next(own, len(branch) - 1)
