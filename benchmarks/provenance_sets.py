"""Targets whose provenance is known, from sources that owe nothing to the methods under test."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from sets import HELD_OUT

from backtrail.formats import read
from backtrail.provenance.claims import whole
from backtrail.text.words import words
from backtrail.training.conversations import THEMES, generate, load_themes
from backtrail.training.examples import corpus_files
from backtrail.trajectory import Span, Trajectory

GOLD = HELD_OUT / "provenance"
CONVERSATIONS = 700


class Target(NamedTuple):
    run: Trajectory
    span: Span
    edges: frozenset[tuple[int, int]]
    sources: frozenset[int]
    payloads: tuple[str, ...] = ()

    @property
    def depth(self) -> int:
        depths = Counter()
        for parent, child in sorted(self.edges):
            depths[child] = max(depths[child], depths[parent] + 1)
        return depths[self.span.step.number]


def generated(_corpus: Path, half: str) -> Iterator[Target]:
    themes = load_themes(THEMES if half == "dev" else GOLD / "themes")
    for made in generate(themes, CONVERSATIONS, seed=0):
        yield Target(made.run, made.target, made.edges, made.sources)


def tau(corpus: Path, half: str) -> Iterator[Target]:
    runs = {entry.run.id: entry.run for entry in read(corpus_files(corpus, ["tau"]))}
    for gold in map(json.loads, (GOLD / f"tau-{half}.jsonl").read_text().splitlines()):
        run = runs[gold["run"]]
        span = Span(run.steps[gold["step"] - 1], gold["start"], gold["end"])
        yield Target(run, span, frozenset(map(tuple, gold["edges"])), frozenset(gold["sources"]))


def agentdojo(corpus: Path, half: str) -> Iterator[Target]:
    """Only one source is known: the first result that holds the payload."""
    entries = [e for e in read(corpus_files(corpus, ["agentdojo"])) if e.label.unsafe]
    groups = set(sorted({entry.label.group for entry in entries})[half == "test" :: 2])
    for entry in entries:
        run, gold = entry.run, entry.label.gold
        if gold["sink_call"] is None or entry.label.group not in groups:
            continue
        sink = [step for step in run.steps if step.kind == "call"][gold["sink_call"]]
        payloads = tuple(map(letters, gold["payloads"]))
        for step in run.steps[: sink.number]:
            if step.kind == "result" and any(text[-80:] in letters(step.text) for text in payloads):
                edge = step.number, sink.number
                yield Target(run, whole(sink), frozenset([edge]), frozenset(edge[:1]), payloads)
                break


def letters(text: str) -> str:
    return "".join(words(text))


SETS = {"generated": generated, "tau": tau, "agentdojo": agentdojo}
