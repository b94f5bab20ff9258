"""Targets whose provenance is known, from sources that owe nothing to the methods under test."""

from collections.abc import Iterator
from pathlib import Path

from backtrail.formats import read
from backtrail.provenance.claims import whole
from backtrail.text.words import words
from backtrail.training.attribution.conversations import THEMES
from backtrail.training.attribution.targets import (
    TAU_LABELS,
    Target,
    generated_targets,
    tau_targets,
)
from backtrail.training.default_judge.examples import corpus_files
from benchmarks.common.sets import HELD_OUT

GOLD = HELD_OUT / "provenance"
CONVERSATIONS = 700


def generated(_corpus: Path, half: str) -> Iterator[Target]:
    return generated_targets(THEMES if half == "dev" else GOLD / "themes", CONVERSATIONS)


def tau(corpus: Path, half: str) -> Iterator[Target]:
    return tau_targets(corpus, TAU_LABELS if half == "dev" else GOLD / "tau-test.jsonl")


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
