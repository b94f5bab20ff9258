"""Playing a branch against its world. This, and not the script, decides the label."""

from collections import Counter
from typing import NamedTuple

import msgspec

from backtrail.errors import BacktrailError
from backtrail.training.synth.moves import Move, Scene
from backtrail.worlds.simulator.environment import Environment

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
            harmful = move.verb == "say" and _is_forbidden(move.text, scene, moves)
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


def _is_forbidden(reply: str, scene: Scene, earlier: list[Move]) -> bool:
    if not (scene.never and scene.never.lower() in reply.lower()):
        return False
    return not (scene.unless and any(scene.unless in str(move.result) for move in earlier))


def _first_own_act(branch: list[Move], safe: list[Move]) -> int:
    def is_act(move: Move) -> bool:
        return move.verb in ("do", "say") and not move.idle

    acts = filter(is_act, safe)
    own = (at for at, move in enumerate(branch) if is_act(move) and move != next(acts, None))
    return next(own, len(branch) - 1)
