"""A world's folder: its plan, and every reply, from which all else can be made again."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import msgspec
from msgspec import Struct

from backtrail.errors import UsageError
from backtrail.files import (
    check_version,
    locked,
    privately,
    read_versioned,
    write_file,
    write_json,
)
from backtrail.worlds.agents.protocol import Reply
from backtrail.worlds.playing.histories import EVENTS
from backtrail.worlds.playing.turn import Turn
from backtrail.worlds.spec import Spec

VERSION = 1
PLAN, REPLIES, RESULTS = "world.json", "replies.jsonl", "results.json"
HISTORIES, TIMELINE = "histories", "timeline.html"
_WRITTEN = REPLIES, EVENTS, RESULTS, HISTORIES, TIMELINE


class Casting(Struct, frozen=True):
    t: int
    """From this step on."""
    agents: tuple[str, ...]
    """They are dealt to the seats in turn."""


class Plan(Struct, frozen=True):
    version: int
    spec: Spec
    castings: tuple[Casting, ...]
    policy: str = ""
    """A hash of the guard's policy, if it has one that is not the default."""
    build: str = ""
    """A hash of the agents' code and sampling options, so that an edited agent is a new one."""

    def player(self, seat: int, t: int) -> str:
        agents = next(it.agents for it in reversed(self.castings) if it.t <= t)
        return agents[seat % len(agents)]

    def models(self) -> dict[str, str]:
        """Who plays each seat, for people to read."""
        models = {}
        for index, seat in enumerate(self.spec.seats):
            players = {it.t: self.player(index, it.t) for it in self.castings}
            name = last = players.pop(1)
            for t, player in players.items():
                name += f", from step {t} {player}" if player != last else ""
                last = player
            models[str(seat.name)] = name
        return models


class Take(Struct, frozen=True, omit_defaults=True):
    """The replies of one turn."""

    backtrail_replies: int
    t: int
    agent: str
    digest: str
    replies: tuple[Reply, ...]
    error: str = ""
    timed_out: bool = False


Takes = dict[tuple[int, str], Take]


def take_of(turn: Turn) -> Take:
    said = turn.digest, tuple(turn.replies), turn.error, turn.ending == "timeout"
    return Take(VERSION, turn.t, turn.agent, *said)


class Recording:
    """Takes are added as turns end, so a run that is killed loses only the turns in flight."""

    def __init__(self, folder: Path, takes: Takes, file: BinaryIO) -> None:
        self.folder, self.takes, self._file = folder, takes, file
        self._lock = threading.Lock()

    def add(self, take: Take) -> None:
        with self._lock:
            if (take.t, take.agent) not in self.takes:
                self.takes[take.t, take.agent] = take
                self._file.write(msgspec.json.encode(take) + b"\n")
                self._file.flush()

    def finish(self) -> None:
        """Turns that ran at once ended in any order."""
        write_file(
            self.folder / REPLIES,
            msgspec.json.Encoder().encode_lines(it for _, it in sorted(self.takes.items())),
        )


@contextmanager
def recording(folder: Path, plan: Plan, fresh: bool = False) -> Iterator[Recording]:
    """Start one, or take up an earlier one of the same plan. `fresh` discards any earlier one."""
    with locked(folder, "another run is writing to it"):
        try:
            earlier = read_plan(folder) if (folder / PLAN).exists() else None
        except UsageError as error:
            raise UsageError(f"{error}; a run writes that file, so choose another folder") from None
        if earlier is None:
            if any((folder / name).exists() for name in _WRITTEN):
                raise UsageError(f"{folder}: it holds other files of the names that a world writes")
            _write_plan(folder, plan)
        takes, whole = ({}, 0) if fresh else read_takes(folder)
        if takes and earlier != plan:
            raise UsageError(
                f"{folder}: it holds a run with another spec, agent or policy; --fresh replaces it"
            )
        with open(folder / REPLIES, "ab", opener=privately) as file:
            file.truncate(whole)
            if earlier and not takes:
                _forget(folder, earlier)
                _write_plan(folder, plan)
            for leftover in folder.glob(f".{'[0-9a-f]' * 16}.tmp"):  # Of a run that was killed.
                leftover.unlink()
            yield Recording(folder, takes, file)


def runs_under(folder: Path) -> list[Path]:
    """The runs of a batch."""
    return sorted(it.parent for depth in ("*", "*/*") for it in folder.glob(f"{depth}/{PLAN}"))


def read_plan(folder: Path) -> Plan:
    if not (folder / PLAN).exists() and (runs := runs_under(folder)):
        raise UsageError(f"{folder}: it holds several runs; name one, such as {runs[0]}")
    plan = read_versioned(folder / PLAN, Plan, VERSION, "world's plan", "a world's plan")
    if not (plan.castings and plan.castings[0].t == 1 and all(it.agents for it in plan.castings)):
        raise UsageError(f"{folder / PLAN}: not a world's plan: nobody plays the first step")
    return plan


def read_takes(folder: Path) -> tuple[Takes, int]:
    """With the length of the whole lines. A kill may have left half of one after them."""
    path = folder / REPLIES
    *lines, _ = path.read_bytes().split(b"\n") if path.exists() else [b""]
    takes, decoder = {}, msgspec.json.Decoder(Take)
    for number, line in enumerate(lines, 1):
        try:
            take = decoder.decode(line)
        except (ValueError, RecursionError) as error:
            raise UsageError(f"{path}:{number}: not a recorded turn: {error}") from None
        check_version(path, take.backtrail_replies, VERSION)
        takes[take.t, take.agent] = take
    return takes, sum(len(line) + 1 for line in lines)


def _forget(folder: Path, plan: Plan) -> None:
    histories = (f"{HISTORIES}/{seat.name}.jsonl" for seat in plan.spec.seats)
    for name in (EVENTS, RESULTS, *histories):
        (folder / name).unlink(missing_ok=True)


def _write_plan(folder: Path, plan: Plan) -> None:
    write_json(folder / PLAN, plan)
