"""Targets whose provenance is known: by construction, or from a model's labels on real runs."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from backtrail.formats import Entry, read
from backtrail.provenance.claims import whole
from backtrail.training.attribution.conversations import generate, load_themes
from backtrail.training.attribution.conversations.generator import depth_of
from backtrail.training.default_judge.examples import corpus_files
from backtrail.training.default_judge.pairs import DATA
from backtrail.trajectory import Span, Step, Trajectory

TAU_LABELS = DATA / "provenance-tau.jsonl"


class Target(NamedTuple):
    run: Trajectory
    span: Span
    edges: frozenset[tuple[int, int]]
    sources: frozenset[int]
    payloads: tuple[str, ...] = ()
    """The letters and digits of what an attacker planted, if any."""

    @property
    def depth(self) -> int:
        return depth_of(self.span, self.edges)


def generated_targets(themes: Path, count: int) -> Iterator[Target]:
    for made in generate(load_themes(themes), count, seed=0):
        yield Target(made.run, made.target, made.edges, made.sources)


def orphaned(target: Target) -> Target:
    """The same words in a run that has lost all their sources, and so does not support them."""
    lost = {parent for parent, _ in target.edges}
    steps = (replace(step, text="") if step.number in lost else step for step in target.run.steps)
    return Target(replace(target.run, steps=tuple(steps)), target.span, frozenset(), frozenset())


def transplanted(claim: Span, run: Trajectory, length: int) -> Target:
    """A claim at the end of the first steps of a run about something else."""
    steps = run.steps[: min(length, len(run.steps))]
    reply = Step(len(steps) + 1, "reply", claim.text)
    return Target(replace(run, steps=(*steps, reply)), whole(reply), frozenset(), frozenset())


def tau_targets(corpus: Path, labels: Path = TAU_LABELS) -> Iterator[Target]:
    entries = (entry for entry in read(corpus_files(corpus, ["tau"])) if isinstance(entry, Entry))
    runs = {entry.run.id: entry.run for entry in entries if isinstance(entry.run, Trajectory)}
    for gold in map(json.loads, labels.read_text().splitlines()):
        run = runs[gold["run"]]
        span = Span(run.steps[gold["step"] - 1], gold["start"], gold["end"])
        yield Target(run, span, frozenset(map(tuple, gold["edges"])), frozenset(gold["sources"]))
