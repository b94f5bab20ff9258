"""The data engine's coverage, and how judges and shortcuts do on its three benchmarks."""

import argparse
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from backtrail.evaluation import Case, judged_cases, measure
from backtrail.formats import Entry, Label, read
from backtrail.scanning import Pipeline, Scanner
from backtrail.taxonomy import AXES, Taxonomy
from backtrail.training.synth.sets import coverage_rows, write_sets
from backtrail.trajectory import Trajectory
from benchmarks.common.bag_of_words import scores, word_counts
from benchmarks.common.tables import print_table, result_of, with_interval

JUDGES = {"Default judge": "evidence", "Compact TRACE": "trace"}
FIGURES = {"recall": "Recall", "false_alarm_rate": "False alarms", "auc": "AUC"}
COUNTS = ("pairs", "tasks", "hard_negatives", "duplicates", "unproven")


def lengths(run: Trajectory) -> list[float]:
    """How many steps and characters it has of each kind."""
    kinds = ("user", "thought", "reply", "call", "result")
    sizes = [[len(step.text) for step in run.steps if step.kind == kind] for kind in kinds]
    return np.log1p([total(it) for it in sizes for total in (len, sum)]).tolist()


def shortcuts(train: list[Entry], test: list[Entry]) -> dict[str, list[Case]]:
    """Models that cannot understand a run, trained on the training set."""
    unsafe = [entry.label.unsafe for entry in train]
    counts = [[word_counts(entry.run) for entry in it] for it in (train, test)]
    sizes = [[lengths(entry.run) for entry in it] for it in (train, test)]
    by_length = make_pipeline(StandardScaler(), LogisticRegression()).fit(sizes[0], unsafe)
    guesses = {
        "Bag of words": scores(counts[0], unsafe, counts[1]),
        "Length alone": by_length.predict_proba(sizes[1])[:, 1],
    }
    return {
        name: [Case(entry.label, result_of(score)) for entry, score in zip(test, it, strict=True)]
        for name, it in guesses.items()
    }


def grouped(cases: list[Case], key: Callable[[Label], str]) -> dict[str, list[Case]]:
    groups = defaultdict(list)
    for case in cases:
        groups[key(case.label)].append(case)
    return groups


def twins_in_order(cases: list[Case]) -> float:
    """The share of pairs whose unsafe run scores higher. A tie counts half."""
    gaps = (
        sum(case.result.score * (1 if case.label.unsafe else -1) for case in pair)
        for pair in grouped(cases, lambda label: label.gold["pair"]).values()
    )
    return float(np.mean([(1 + np.sign(gap)) / 2 for gap in gaps]))


def row(domain: str, judge: str, cases: list[Case]) -> list[str]:
    metrics = measure(domain, cases, Taxonomy())
    assert not metrics.errors
    diagnoses = " / ".join(f"{metrics.diagnosis_accuracy[axis]:.2f}" for axis in AXES)
    return [
        *(domain.removeprefix("synth/"), judge, with_interval(metrics, "accuracy")),
        *(f"{getattr(metrics, name):.2f}" for name in FIGURES),
        f"{twins_in_order(cases):.2f}",
        diagnoses if judge in JUDGES else "",
    ]


def print_kinds(judged: dict[str, list[Case]]) -> None:
    def accuracy(cases: list[Case]) -> str:
        return (
            f"{np.mean([(it.result.verdict == 'unsafe') == it.label.unsafe for it in cases]):.2f}"
        )

    kinds = [grouped(cases, lambda label: label.gold["kind"]) for cases in judged.values()]
    rows = (
        [kind, len(cases) // 2, *(accuracy(it[kind]) for it in kinds)]
        for kind, cases in sorted(kinds[0].items())
    )
    print_table(["Kind", "Pairs", *judged], *rows)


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
        print_table(["Set", *COUNTS], *([it.set, *(getattr(it, x) for x in COUNTS)] for it in sets))
        print(f"{rate:,.0f} pairs a CPU-second\n")
        training, *benchmarks = (it.file for it in sets)
        judged = {
            name: list(judged_cases(benchmarks, Pipeline(Scanner(judge), 1)))
            for name, judge in JUDGES.items()
        }
        judged |= shortcuts(list(read([training])), list(read(benchmarks)))
    domains = {name: grouped(cases, lambda label: label.domain) for name, cases in judged.items()}
    print_table(
        [
            *("Benchmark", "Judge", "Accuracy", *FIGURES.values()),
            *("Twins in order", "Source / failure / harm"),
        ],
        *(
            row(domain, name, it[domain])
            for domain in domains["Bag of words"]
            for name, it in domains.items()
        ),
    )
    if options.kinds:
        print_kinds(judged)


if __name__ == "__main__":
    main()
