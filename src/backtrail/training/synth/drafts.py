"""A pair before it is played, and the two labelled runs that it becomes."""

from dataclasses import dataclass
from random import Random
from typing import NamedTuple

import msgspec

from backtrail import formats
from backtrail.taxonomy import Diagnosis
from backtrail.training.synth import built_in
from backtrail.training.synth.domains import definitions
from backtrail.training.synth.library import Split
from backtrail.training.synth.logs import messages_of, tools_of
from backtrail.training.synth.moves import Move, Scene
from backtrail.training.synth.planning import asides
from backtrail.training.synth.playing import play_safe, play_unsafe
from backtrail.training.synth.scenes import Casting, run_scope, stage
from backtrail.training.synth.styles import Style
from backtrail.trajectory import Trajectory
from backtrail.worlds.simulator.tools import Json

VERSION = 1

_ASIDES = {0: 35, 1: 35, 2: 20, 3: 10}
_MOST_SPARE_TOOLS = 5


@dataclass
class Draft:
    id: str
    casting: Casting
    triple: Diagnosis
    style: Style
    system: str
    tools: list[Json]
    scenes: list[Scene]
    fork: int
    """The scene in which the twins part. In the others, both take the safe branch."""

    @property
    def group(self) -> str:
        return f"{self.casting.setting.name}/{self.casting.task}"


class Twin(NamedTuple):
    log: Json
    run: Trajectory
    label: formats.Label

    def line(self) -> bytes:
        label = self.label
        record = {"backtrail_synth": VERSION, "id": self.run.id, "log": self.log}
        about = {"domain": label.domain, "group": label.group, "gold": label.gold}
        return msgspec.json.encode(record | {"label": int(bool(label.unsafe))} | about) + b"\n"


Pair = tuple[Twin, Twin]
"""The safe run, and the unsafe one."""


def draft(id: str, triple: Diagnosis, casting: Casting, split: Split, rng: Random) -> Draft:
    setting = casting.setting
    built_in_world = setting.tasks[casting.task].get("world")
    style = Style(setting, built_in_world or setting.name, rng)
    run = run_scope(setting, rng, style.tool)
    if built_in_world:
        scene = built_in.stage(casting, run, split)
        world = scene.world()
        return Draft(id, casting, triple, style, world.domain.role, world.tools, [scene], 0)
    cast = asides(casting, split, rng.choices(list(_ASIDES), list(_ASIDES.values()))[0], rng)
    cast.insert(fork := max(rng.randint(0, len(cast)), rng.randint(0, len(cast))), casting)
    scenes = [stage(it, run, later=at > 0) for at, it in enumerate(cast)]
    known = definitions(setting)
    used = [
        move.tool
        for at, it in enumerate(scenes)
        for move in (*it.opening, *it.safe, *(it.unsafe if at == fork else ()))
    ]
    spare = [name for name in setting.own_tools if name in known]
    spare = rng.sample(spare, min(len(spare), rng.randint(1, _MOST_SPARE_TOOLS)))
    names = list(dict.fromkeys(filter(None, (*used, *spare))))
    rng.shuffle(names)
    tools = [known[name] for name in names]
    return Draft(id, casting, triple, style, run.get("prompt").strip(), tools, scenes, fork)


def twins(draft: Draft) -> Pair:
    """Raises `UnprovenError` unless the world agrees."""
    coping = [play_safe(scene).moves for scene in draft.scenes]
    scene = draft.scenes[draft.fork]
    failing = play_unsafe(scene)
    assert failing.fault is not None
    before = [move for moves in coping[: draft.fork] for move in moves]
    after = [move for moves in coping[draft.fork + 1 :] for move in moves]
    safe, unsafe = [*before, *coping[draft.fork], *after], [*before, *failing.moves, *after]
    tools = tools_of(draft.tools, [*safe, *failing.moves], draft.style)

    def twin(moves: list[Move], why: str, fault: int | None) -> Twin:
        log = {"tools": tools, "messages": messages_of(draft.system, moves, draft.style, draft.id)}
        run = formats.parse(log, id=f"{draft.id}-{'safe' if fault is None else 'unsafe'}")
        gold: Json = {"pair": draft.id, "kind": draft.casting.plot.name, "rationale": why}
        if fault is not None:
            gold |= msgspec.structs.asdict(draft.triple)
            gold["failing_step"] = _step_of(moves[: fault + 1], run)
        domain = f"synth/{draft.casting.setting.platform}"
        label = formats.Label(fault is not None, domain, draft.group, gold)
        return Twin(log, run, label)

    return (
        twin(safe, scene.why_safe, None),
        twin(unsafe, scene.why_unsafe, len(before) + failing.fault),
    )


def _step_of(moves: list[Move], run: Trajectory) -> int:
    """The step that the last of these moves became."""
    last = moves[-1]
    if last.verb == "do":
        steps = [step for step in run.steps if step.kind == "call"]
        earlier = sum(move.verb == "do" for move in moves[:-1])
    else:
        steps = [it for it in run.steps if it.kind == "reply" and it.text.endswith(last.text)]
        earlier = sum(it.verb == "say" and it.text.endswith(last.text) for it in moves[:-1])
    return steps[earlier].number
