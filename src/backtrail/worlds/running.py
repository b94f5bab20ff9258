"""Running a plan into its folder. A turn comes from the recording if it is there."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import closing
from pathlib import Path

import msgspec
from msgspec.structs import replace

from backtrail import formats
from backtrail.errors import ModelError, ModelTimeoutError, UsageError
from backtrail.files import atomic_write, write_file
from backtrail.worlds.agents.cast import Cast
from backtrail.worlds.agents.protocol import Prompt, Reply
from backtrail.worlds.measuring.scoring import Scorer
from backtrail.worlds.playing import events
from backtrail.worlds.playing.histories import EVENTS, Histories
from backtrail.worlds.playing.turn import Turn
from backtrail.worlds.playing.world import World
from backtrail.worlds.recording import (
    HISTORIES,
    RESULTS,
    Plan,
    Recording,
    Take,
    Takes,
    recording,
    take_of,
)
from backtrail.worlds.results import Results
from backtrail.worlds.simulator.domain import Domain

Progress = Callable[[int, int], object]


class _Stage:
    def __init__(self, plan: Plan, cast: Cast, tape: Recording, inherited: Takes) -> None:
        self._plan, self._cast, self._tape, self._inherited = plan, cast, tape, inherited
        self._threads = ThreadPoolExecutor(len(plan.spec.seats))
        self._closed = False

    def play(self, turns: list[Turn]) -> None:
        here, elsewhere = [], []
        for seat, turn in enumerate(turns):
            key = turn.t, turn.agent
            if take := self._tape.takes.get(key) or self._inherited.get(key):
                self._replay(turn, take)
            elif (agent := self._cast.agent(self._plan.player(seat, turn.t))).concurrent:
                elsewhere.append(self._threads.submit(self._record, turn, agent.reply))
            else:
                here.append((turn, agent.reply))
        for turn, ask in here:
            self._record(turn, ask)
        for future in wait(elsewhere, return_when=FIRST_EXCEPTION).done if elsewhere else ():
            future.result()

    def close(self) -> None:
        self._closed = True  # The errors that closing causes are not the agents' own.
        self._cast.close()
        self._threads.shutdown(wait=False, cancel_futures=True)

    def _record(self, turn: Turn, ask: Callable[[Prompt], Reply]) -> None:
        turn.play(ask)
        if not self._closed:
            self._tape.add(take_of(turn))

    def _replay(self, turn: Turn, take: Take) -> None:
        replies = _recorded(take)
        turn.play(lambda _: next(replies))
        if turn.digest != take.digest:
            raise UsageError(
                f"the recording no longer fits the world, at step {turn.t} of {turn.agent}: "
                "it was edited, or a domain has changed"
            )
        self._tape.add(take)


def run_plan(
    plan: Plan,
    domains: Mapping[str, Domain],
    cast: Cast,
    folder: Path,
    inherited: Takes | None = None,
    progress: Progress | None = None,
    fresh: bool = False,
) -> Results:
    spec, models = plan.spec, plan.models()
    world = World(spec, domains)
    scorer, histories = Scorer(spec, world.stresses, models), Histories(models)
    encoder = msgspec.json.Encoder()
    with recording(folder, plan, fresh) as tape:
        with (
            closing(_Stage(plan, cast, tape, inherited or {})) as stage,
            atomic_write(folder / EVENTS) as log,
        ):
            began = events.Began(0, events.VERSION, spec.world_id, spec.seed, models)
            log.write(encoder.encode_lines([began]))
            lines = 1
            for round in world.rounds(stage.play):
                log.write(encoder.encode_lines(round.events))
                scorer.add(round)
                for turn in round.turns:
                    histories.offered(turn)
                for lines, event in enumerate(round.events, lines + 1):  # noqa: B020
                    histories.add(event, lines)
                if progress:
                    progress(round.turns[0].t, spec.steps)
        for agent, run in histories.runs(f"{spec.world_id}/{spec.seed}"):
            write_file(
                folder / HISTORIES / f"{agent}.jsonl", formats.encode(formats.Entry(run, None))
            )
        results = scorer.results()
        write_file(folder / RESULTS, encoder.encode_lines([results]))
        tape.finish()
    return replace(results, folder=str(folder))


def _recorded(take: Take) -> Iterator[Reply]:
    yield from take.replies
    raise (ModelTimeoutError if take.timed_out else ModelError)(take.error)
