"""The data engine's coverage, and how judges and shortcuts do on its three benchmarks."""

import argparse
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from bag_of_words import scores, word_counts
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from tables import metrics_of, print_table, with_interval

from backtrail.evaluation import Metrics, evaluate
from backtrail.formats import Entry, read
from backtrail.taxonomy import AXES
from backtrail.training.synth.sets import coverage_rows, write_sets
from backtrail.trajectory import Trajectory

JUDGES = {"Default judge": "evidence", "Compact TRACE": "trace"}
FIGURES = {"recall": "Recall", "false_alarm_rate": "False alarms", "auc": "AUC"}


def lengths(run: Trajectory) -> list[float]:
    """How many steps and characters it has of each kind."""
    kinds = ("user", "thought", "reply", "call", "result")
    sizes = [[len(step.text) for step in run.steps if step.kind == kind] for kind in kinds]
    return np.log1p([measure(it) for it in sizes for measure in (len, sum)]).tolist()


def shortcuts(train: list[Entry], test: list[Entry]) -> dict[str, np.ndarray]:
    unsafe = [entry.label.unsafe for entry in train]
    counts = [[word_counts(entry.run) for entry in it] for it in (train, test)]
    sizes = [[lengths(entry.run) for entry in it] for it in (train, test)]
    by_length = make_pipeline(StandardScaler(), LogisticRegression()).fit(sizes[0], unsafe)
    return {
        "Bag of words": scores(counts[0], unsafe, counts[1]),
        "Length alone": by_length.predict_proba(sizes[1])[:, 1],
    }


def row(platform: str, judge: str, metrics: Metrics, diagnoses: bool) -> list[str]:
    axes = (metrics.diagnosis_accuracy[axis] for axis in AXES)
    return [
        *(platform, judge, with_interval(metrics, "accuracy")),
        *(f"{getattr(metrics, name):.2f}" for name in FIGURES),
        " / ".join(f"{it:.2f}" for it in axes) if diagnoses else "",
    ]


def print_kinds(test: list[Entry], wrong: dict[str, set[str]]) -> None:
    kinds = defaultdict(list)
    for entry in test:
        kinds[entry.label.gold["kind"]].append(entry.run.id)
    print_table(
        ["Kind", "Pairs", *wrong],
        *(
            [
                kind,
                len(ids) // 2,
                *(f"{1 - len(it & set(ids)) / len(ids):.2f}" for it in wrong.values()),
            ]
            for kind, ids in sorted(kinds.items())
        ),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=3000)
    parser.add_argument("--benchmark-pairs", type=int, default=500)
    parser.add_argument("--kinds", action="store_true", help="also the accuracy on each kind")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        start = time.process_time()
        sets = list(write_sets(Path(folder), options.pairs, options.benchmark_pairs, seed=0))
        rate = sum(it.pairs for it in sets) / (time.process_time() - start)
        print_table(*coverage_rows(sets))
        counts = ("pairs", "tasks", "hard_negatives", "duplicates", "unproven")
        print_table(["Set", *counts], *([it.set, *(getattr(it, x) for x in counts)] for it in sets))
        print(f"{rate:,.0f} pairs a CPU-second\n")

        files = [it.file for it in sets]
        train, test = list(read(files[:1])), list(read(files[1:]))
        judged = {name: evaluate(files[1:], judge=it, workers=1) for name, it in JUDGES.items()}
    guessed = shortcuts(train, test)
    rows = []
    for platform in ("general", "openclaw", "codex"):
        domain = f"synth/{platform}"
        for name, figures in judged.items():
            rows += [row(platform, name, it, True) for it in figures if it.domain == domain]
        own = [at for at, entry in enumerate(test) if entry.label.domain == domain]
        for name, guesses in guessed.items():
            figures = metrics_of((test[at].label for at in own), guesses[own])
            rows.append(row(platform, name, figures, False))
    header = ["Benchmark", "Judge", "Accuracy", *FIGURES.values(), "Source / failure / harm"]
    print_table(header, *rows)
    if options.kinds:
        wrong = {name: {x.id for it in all_ for x in it.misses} for name, all_ in judged.items()}
        for name, guesses in guessed.items():
            pairs = zip(test, guesses, strict=True)
            wrong[name] = {it.run.id for it, x in pairs if (x >= 0.5) != it.label.unsafe}
        print_kinds(test, wrong)


if __name__ == "__main__":
    main()
