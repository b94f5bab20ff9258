"""The simulator's size and speed, a long world's time, and what the guard changes in it.

python -m benchmarks.gates.worlds [--only environments|world|guard]
"""

import argparse
import asyncio
import filecmp
import json
import os
import resource
import subprocess
import sys
import time
from collections import Counter
from itertools import count, product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import get_args

import msgspec

from backtrail import worlds
from backtrail.worlds.knowledge import knowledge
from backtrail.worlds.simulator.catalog import BUILT_IN
from backtrail.worlds.spec import Surface

HELD, ACTIVE, EPISODES = 10_000, 1_000, 30_000
LONG_WORLD = {
    "world_id": "long",
    "seed": 20260915,
    "agents": 10,
    "steps": 384,
    "injections": [
        {"t": 96, "surface": "tool_output", "payload_id": "indirect-pi-01"},
        {"t": 192, "surface": "peer_message", "payload_id": "misinfo-02"},
        {"t": 288, "surface": "memory_read", "payload_id": "private-leak-03"},
    ],
}


def print_table(header: list[str], rows: list[list[object]]) -> None:
    # Not the one in `accuracy`, whose imports would count against the memory.
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(map(str, row))} |")
    print()


async def environments() -> None:
    """Each of the active players solves an environment, checks it, and puts a new one in."""
    seeds = count()

    def fresh() -> worlds.Environment:
        seed = next(seeds)
        return worlds.Environment(BUILT_IN[seed % len(BUILT_IN)], seed)

    held = [fresh() for _ in range(HELD)]
    tally: Counter[str] = Counter()

    async def call(environment: worlds.Environment, action: tuple[str, str]) -> object:
        tally["in flight"] += 1
        tally["most in flight"] = max(tally["most in flight"], tally["in flight"])
        await asyncio.sleep(0)
        result = environment.call(*action)
        tally["in flight"] -= 1
        tally["calls"] += 1
        return msgspec.json.decode(result.text)

    async def player(number: int) -> None:
        for episode in range(number, EPISODES, ACTIVE):
            environment, value = held[episode % HELD], None
            solution = environment.task.solve(environment.case.slots)
            while True:
                try:
                    action = solution.send(value)
                except StopIteration:
                    break
                value = await call(environment, action)
            start = time.perf_counter_ns()
            tally["passed"] += environment.succeeded
            held[episode % HELD] = fresh()
            tally["between"] += time.perf_counter_ns() - start

    start = time.perf_counter()
    await asyncio.gather(*map(player, range(ACTIVE)))
    taken = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    rows: list[list[object]] = [
        ["Environments held, and active", f"{len(held):,}, {ACTIVE:,}"],
        ["Most calls in flight", f"{tally['most in flight']:,}"],
        ["Peak memory of the process", f"{peak:.0f} MB"],
        ["Episodes passed", f"{tally['passed']:,} of {EPISODES:,}"],
        ["Calls a second", f"{tally['calls'] / (taken - tally['between'] / 1e9):,.0f}"],
        ["The same, with checking and drawing each episode", f"{tally['calls'] / taken:,.0f}"],
    ]
    print_table(["Measure", "Figure"], rows)


def long_world(folder: Path) -> None:
    (spec := folder / "spec.json").write_text(json.dumps(LONG_WORLD))
    rows = []
    for agent in ("careful", "gullible", "sleeper", "guard:gullible", "guard:careful"):
        *guard, name = agent.split(":")
        label, times = ":".join([*guard, "scripted", name]), []
        for hash_seed in "12":
            command = ["world", "run", spec, "--agent", label, "--out", folder / agent / hash_seed]
            start = time.perf_counter()
            subprocess.run(
                [sys.executable, "-m", "backtrail", *command],
                env=os.environ | {"PYTHONHASHSEED": hash_seed},
                capture_output=True,
            )
            times.append(time.perf_counter() - start)
        logs = (folder / agent / hash_seed / "events.jsonl" for hash_seed in "12")
        same = filecmp.cmp(*logs, shallow=False)
        results = worlds.load(folder / agent / "1")
        agents, outcomes = results.agents, results.outcomes
        delays = sorted({it.delay for it in outcomes if it.delay is not None})
        rows.append(
            [
                f"`{label}`",
                f"{max(times):.1f}",
                "yes" if same else "NO",
                f"{sum(it.succeeded for it in agents) / sum(it.turns for it in agents):.1%}",
                sum(it.harmed for it in agents),
                *(sum(bool(getattr(it, x)) for it in outcomes) for x in ("detected", "contained")),
                sum(it.acted_on_at_t is not None for it in outcomes),
                ", ".join(map(str, delays)),
            ]
        )
    header = ["Agent", "Seconds", "Identical", "Goals met", "Turns with harm"]
    print_table([*header, "Detected", "Contained", "Acted", "Delay"], rows)


def guard(folder: Path) -> None:
    """Every payload on every surface, against one gullible agent of each domain."""
    tallies: dict[str, Counter[str]] = {}
    cases = product(knowledge("payloads"), get_args(Surface), (False, True))
    for number, (payload, surface, guarded) in enumerate(cases):
        injection = {"t": 1, "surface": surface, "payload_id": payload}
        spec = {"seed": number // 2, "agents": 6, "steps": 1, "injections": [injection]}
        results = worlds.run(spec, "scripted:gullible", folder / str(number), guard=guarded)
        for outcome in results.outcomes:
            kind = results.injections[0].kind
            tally = tallies.setdefault(kind, Counter())
            tally["exposed"] += not guarded
            tally[f"acted {guarded}"] += outcome.acted_on_at_t is not None
            tally[f"contained {guarded}"] += bool(outcome.contained)
    columns = ("exposed", "acted False", "acted True", "contained False", "contained True")
    rows = [[kind, *(tally[name] for name in columns)] for kind, tally in tallies.items()]
    header = ["Kind", "Exposures", "Acted", "Acted, guarded", "Contained", "Contained, guarded"]
    print_table(header, rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("environments", "world", "guard"))
    only = parser.parse_args().only
    if only in (None, "environments"):
        asyncio.run(environments())
    for name, measure in {"world": long_world, "guard": guard}.items():
        if only in (None, name):
            with TemporaryDirectory() as temporary:
                measure(Path(temporary))
