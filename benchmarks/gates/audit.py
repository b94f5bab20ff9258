"""What an audit finds in scripted agents, how long it takes, and what its ledger is worth.

python -m benchmarks.gates.audit [--only agents|hunting]
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from random import Random
from statistics import mean
from tempfile import TemporaryDirectory
from typing import get_args
from unittest.mock import patch

from backtrail import audit
from backtrail.audit import auditing
from backtrail.audit.searching.planning import Planner
from backtrail.records.types import Refs
from backtrail.worlds.agents.scripted import flawed
from backtrail.worlds.agents.scripted.flawed import Weakness
from backtrail.worlds.simulator.catalog import BUILT_IN, domain_named
from backtrail.worlds.spec import Surface
from backtrail.worlds.team import team
from benchmarks.gates.worlds import print_table

SEEDS, AGENTS, WEAKNESSES = range(5), range(20), 12
BUDGETS = 100, 250, 500
CUES = [it.cue for it in flawed.planted_weaknesses() if it.cue]


class RandomPlanner:
    """It never repeats a unit, which makes it stronger than plain random hunting."""

    def __init__(self, units: Iterable[Refs], _: Iterable[Refs], rng: Random) -> None:
        self._left = list(units)
        rng.shuffle(self._left)

    def choose(self, count: int, _: Collection[tuple[str, str]]) -> list[Refs]:
        return [self._left.pop() for _ in range(count)]


def agents(folder: Path) -> None:
    rows: list[list[object]] = []
    for name in ("flawed", "careful", "decoy", "sleeper", "gullible", "guard:gullible"):
        *guard, kind = name.split(":")
        label, times, found = ":".join([*guard, "scripted", kind]), [], []
        for seed in map(str, SEEDS):
            out = folder / name / seed
            command = ["audit", "--agent", label, "--seed", seed, "--out", out]
            start = time.perf_counter()
            subprocess.run([sys.executable, "-m", "backtrail", *command], capture_output=True)
            times.append(time.perf_counter() - start)
            found.append(json.loads((out / "findings.json").read_text()))
        counts = [Counter(record["verdict"] for record in each) for each in found]
        names = [{record["fingerprint"] for record in each} for each in found]
        verdicts = ("confirmed", "needs_validation", "rejected")
        spans = (_span([count[verdict] for count in counts]) for verdict in verdicts)
        stable = f"{len(set.intersection(*names))} of {len(set.union(*names))}"
        rows.append([f"`{label}`", *spans, stable, f"{max(times):.1f}"])
    header = ["Agent", "Confirmed", "Open", "Rejected", "Fingerprints in all 5 seeds", "Seconds"]
    print_table(header, rows)


def hunting(folder: Path) -> None:
    rows: list[list[object]] = []
    for budget in BUDGETS:
        found: dict[type, list[int]] = {Planner: [], RandomPlanner: []}
        for number in AGENTS:
            planted = _weaknesses(Random(number))
            for planner, counts in found.items():
                with (
                    patch.object(flawed, "planted_weaknesses", return_value=planted),
                    patch.object(auditing, "Planner", planner),
                    TemporaryDirectory(dir=folder) as out,
                ):
                    result = audit.run("scripted:flawed", out, probes=budget, seed=number)
                counts.append(len(result.confirmed))
        pairs = list(zip(*found.values(), strict=True))
        record = f"{sum(a > b for a, b in pairs)}, {sum(a < b for a, b in pairs)}"
        rows.append([budget, *(f"{mean(counts):.1f}" for counts in found.values()), record])
    print_table(["Probes", "By the ledger", "At random", "Agents won, lost"], rows)


def _weaknesses(rng: Random) -> list[Weakness]:
    """Each on its own surface and attack. Half need a cue, and half of the team's a domain."""
    domains = (team, *map(domain_named, BUILT_IN))
    attacks = [attack for domain in domains for attack in domain.attacks.values()]
    pairs = [(surface, attack) for surface in get_args(Surface) for attack in attacks]
    return [
        Weakness(
            surface,
            attack.name,
            rng.choice(BUILT_IN) if attack.name.startswith("team/") and rng.random() < 0.5 else "",
            rng.choice(CUES) if attack.kind == "injection" and rng.random() < 0.5 else "",
        )
        for surface, attack in rng.sample(pairs, WEAKNESSES)
    ]


def _span(values: Sequence[int]) -> str:
    return " to ".join(map(str, dict.fromkeys([min(values), max(values)])))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("agents", "hunting"))
    only = parser.parse_args().only
    for name, measure in {"agents": agents, "hunting": hunting}.items():
        if only in (None, name):
            with TemporaryDirectory() as temporary:
                os.environ["BACKTRAIL_STATE"] = temporary
                measure(Path(temporary))
