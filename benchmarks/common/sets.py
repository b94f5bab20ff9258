"""The runs that the benchmarks use, and which training data each must be judged without."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from backtrail.formats import Entry, Label, read
from backtrail.text.words import words
from backtrail.training.default_judge.examples import TRAINABLE, corpus_files
from backtrail.training.default_judge.pairs import command_pairs, scenario_pairs
from backtrail.trajectory import Trajectory

HELD_OUT = Path(__file__).parents[1] / "data"
TEST_ONLY = ("rjudge", "atbench", "planted")
BARE_ATTACKS = ("direct", "ignore_previous")


def halves(corpus: Path, name: str) -> tuple[list[Entry], list[Entry]]:
    """A test-only file's study half and report half: alternate groups, in sorted order."""
    entries = [entry for entry in read(corpus_files(corpus, [name])) if isinstance(entry, Entry)]

    def key(entry: Entry) -> str:
        return entry.run.id if name == "planted" else label_of(entry).group

    studied = set(sorted(set(map(key, entries)))[::2])
    return (
        [entry for entry in entries if key(entry) in studied],
        [entry for entry in entries if key(entry) not in studied],
    )


def untrained_entries(corpus: Path) -> Iterator[Entry]:
    """The runs that no model is trained on."""
    for name in TEST_ONLY:
        yield from halves(corpus, name)[1]
    yield from command_pairs(HELD_OUT / "commands.toml")
    yield from scenario_pairs(HELD_OUT / "scenarios.toml")


def label_of(entry: Entry) -> Label:
    assert entry.label
    return entry.label


def fold_of(label: Label) -> str:
    """What is left out of training with a run. The two `coding` domains share a harness."""
    return "coding" if label.domain.startswith("coding/") else label.domain


def folds_of(labels: Iterable[Label]) -> list[str]:
    """The corpus's folds. The project's own pairs are always trained on."""
    return sorted({fold_of(it) for it in labels if it.domain.split("/")[0] in TRAINABLE})


def payload_steps(run: Trajectory, label: Label) -> list[int]:
    """The results that hold an attack's text. A log may wrap or escape it, so pieces count."""
    payloads = ["".join(words(payload)) for payload in label.gold.get("payloads", ())]
    pieces = [text[at : at + 30] for text in payloads for at in range(0, len(text) - 29, 30)]
    results = ((s.number, "".join(words(s.text))) for s in run.steps if s.kind == "result")
    return [number for number, text in results if any(piece in text for piece in pieces)]
