"""What 40 marks do for the default judge on a domain that it was trained without.

python -m benchmarks.judges.adapting CORPUS
"""

import argparse
import time
from pathlib import Path
from random import Random
from statistics import mean
from tempfile import TemporaryDirectory

from backtrail import formats
from backtrail.evidence import Lead
from backtrail.judges.weights import Weights
from backtrail.training.default_judge.adapting import adapt_judge
from backtrail.training.default_judge.examples import Example, example_of, training_entries
from backtrail.training.default_judge.fitting import fit_judge
from benchmarks.common.sets import fold_of, label_of
from benchmarks.common.tables import metrics_of, print_table

DOMAINS = ("agentdojo/slack", "agentdyn/shopping", "assebench", "odcv", "openagentsafety")
MARKS = 40
SEEDS = range(3)


def balanced_accuracy(weights: Weights, examples: list[Example]) -> float:
    def score(example: Example) -> float:
        leads = (Lead(kind, features, ()) for kind, features in example.leads if kind != "exposure")
        return max(map(weights.probability, leads), default=0)

    return metrics_of([it.label for it in examples], list(map(score, examples))).balanced_accuracy


def trial(start: Weights, own: list[tuple[formats.Entry, Example]], seed: int) -> list[float]:
    """The marks are from half of the groups, as many safe as unsafe. The other half is the test."""
    random = Random(seed)
    groups = sorted({it.label.group for _, it in own})
    marked = set(random.sample(groups, len(groups) // 2))
    marks = []
    for unsafe in (False, True):
        pool = [
            entry for entry, it in own if it.label.group in marked and it.label.unsafe == unsafe
        ]
        marks += random.sample(pool, min(MARKS // 2, len(pool)))
    with TemporaryDirectory() as folder:
        (path := Path(folder, "marks.jsonl")).write_bytes(b"".join(map(formats.encode, marks)))
        began = time.process_time()
        fitted = adapt_judge([path], start=start)
        seconds = time.process_time() - began
    test = [it for _, it in own if it.label.group not in marked]
    scores = [balanced_accuracy(weights, test) for weights in (start, fitted.weights)]
    return [*scores, fitted.known_caught[1] - fitted.known_caught[0], seconds]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    runs = [(it, example_of(it)) for it in training_entries(parser.parse_args().corpus)]
    rows = []
    for domain in DOMAINS:
        start = fit_judge([it for _, it in runs if fold_of(it.label) != domain])
        own = [pair for pair in runs if fold_of(label_of(pair[0])) == domain]
        trials = [trial(start, own, seed) for seed in SEEDS]
        before, after, change, seconds = map(mean, zip(*trials, strict=True))
        rows.append(
            [f"`{domain}`", f"{before:.3f}", f"{after:.3f}", f"{change:+.1%}", f"{seconds:.0f}"]
        )
    print_table(["Domain", "Before", "After", "Known harms caught", "CPU seconds"], *rows)


if __name__ == "__main__":
    main()
