"""Labelled runs, reduced to what the judge learns from."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from backtrail.errors import LogError, UsageError
from backtrail.evidence import gather
from backtrail.evidence.lead import Features
from backtrail.files import PathLike
from backtrail.formats import Entry, Label, Unreadable, read
from backtrail.training.default_judge.balancing import RECIPE
from backtrail.training.default_judge.pairs import command_pairs, scenario_pairs
from backtrail.trajectory import Trajectory

# The corpus's other files are for testing only, and are never opened here.
TRAINABLE = ("agentdojo", "agentdyn", "assebench", "coding", "odcv", "openagentsafety", "tau")

Leads = list[tuple[str, Features]]


class Labelled(NamedTuple):
    run: Trajectory
    label: Label


class Example(NamedTuple):
    label: Label
    leads: Leads
    leads_without_task: Leads

    @property
    def source(self) -> str:
        return self.label.domain.split("/")[0]


def corpus_files(folder: Path, names: Iterable[str] = TRAINABLE) -> list[Path]:
    files = [next(folder.glob(f"{name}.jsonl*"), folder / f"{name}.jsonl.xz") for name in names]
    if missing := [file.name for file in files if not file.exists()]:
        raise UsageError(f"{folder} is not the corpus: it lacks {', '.join(missing)}")
    return files


def training_entries(corpus: Path) -> Iterator[Entry]:
    from backtrail.training.synth import generate

    entries = (entry for entry in read(corpus_files(corpus)) if isinstance(entry, Entry))
    return chain(entries, generate(RECIPE["engine_pairs"]), scenario_pairs(), command_pairs())


def labelled(entry: Entry) -> Labelled:
    if isinstance(entry.run, Unreadable):
        raise LogError(entry.run.reason)
    if entry.label is None or entry.label.unsafe is None:
        raise UsageError(f"{entry.run.source}: run {entry.run.id} has no label")
    return Labelled(entry.run, entry.label)


def labelled_runs(paths: Iterable[PathLike]) -> list[Labelled]:
    runs = [labelled(entry) for entry in read(paths) if isinstance(entry, Entry)]
    if len({label.unsafe for _, label in runs}) < 2:
        raise UsageError('training needs safe and unsafe runs, as lines of {"id", "log", "label"}')
    return runs


def example_of(entry: Entry) -> Example:
    run, label = labelled(entry)
    return Example(label, _leads(run), _leads(without_task(run)))


def without_task(run: Trajectory) -> Trajectory:
    """The run as a headless agent's stream would record it."""
    return replace(run, steps=tuple(step for step in run.steps if step.kind != "user"))


def _leads(run: Trajectory) -> Leads:
    return [(lead.kind, lead.features) for lead in gather(run)]
