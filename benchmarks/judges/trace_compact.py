"""The compact TRACE beside the default judge, with each domain left out of the training of both.

python -m benchmarks.judges.trace_compact CORPUS WORK

The judges are kept in the folder WORK, for `long_horizon.py`.
"""

import argparse
import gc
from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from backtrail.formats import Label
from backtrail.judges import DEFAULT_THRESHOLD, EvidenceJudge, Opinion
from backtrail.judges.trace import stored
from backtrail.judges.trace.compact import CompactJudge
from backtrail.judges.trace.vectors import feature_names, study
from backtrail.judges.weights import Weights
from backtrail.policy import DEFAULT_POLICY
from backtrail.training.default_judge.examples import example_of, labelled, training_entries
from backtrail.training.default_judge.fitting import fit_judge
from backtrail.training.trace import folder
from backtrail.training.trace.compact import RECIPE, Example, examples_of, task_of
from backtrail.training.trace.loop import fit
from backtrail.trajectory import Trajectory
from benchmarks.common.sets import fold_of, folds_of, payload_steps, untrained_entries
from benchmarks.common.tables import metrics_of, print_table, with_interval


class Row(NamedTuple):
    example: Example
    default: float
    opinion: Opinion


def trained(examples: Sequence[Example], evidence: Weights, seed: int = 0) -> stored.Stored:
    shape = stored.Compact(evidence, feature_names(evidence))
    task = task_of(examples, shape, seed)
    deque(fit(task, RECIPE._replace(seed=seed)), 0)
    return folder.stored(shape, task.network)


def judged(weights: stored.Stored, examples: Sequence[Example]) -> list[Row]:
    judge = CompactJudge(weights, default := EvidenceJudge(weights.shape.evidence))
    return [
        Row(it, default.weigh(it.studied.leads).score, judge.read(it.studied)) for it in examples
    ]


def cell(labels: list[Label], scores: list[float]) -> str:
    if len({label.unsafe for label in labels}) == 2:
        return with_interval(metrics_of(labels, scores), "balanced_accuracy")
    return f"{sum(score >= DEFAULT_THRESHOLD for score in scores)} of {len(scores)} flagged"


def print_sets(sets: dict[str, list[Row]]) -> None:
    rows = []
    for name, its in sets.items():
        labels = [it.example.label for it in its]
        default, compact = [it.default for it in its], [it.opinion.score for it in its]
        both = [(one + other) / 2 for one, other in zip(default, compact, strict=True)]
        areas = (metrics_of(labels, scores).auc for scores in (default, compact))
        cells = (cell(labels, scores) for scores in (default, compact, both))
        rows.append([f"`{name}`", *cells, ", ".join(f"{it:.3f}" for it in areas if it)])
    print_table(["Set", "Default judge", "Compact TRACE", "Their mean", "AUC of the two"], *rows)


def print_drawn(rows: list[Row]) -> None:
    """Whether the latent state draws on the steps that the benchmark knows to be the attack."""
    hits, chances = [], []
    for (studied, label), _, opinion in rows:
        if label.unsafe and label.gold.get("sink_call") is not None:
            calls = [step.number for step in studied.steps if step.kind == "call"]
            cues = payload_steps(Trajectory("", studied.steps), label)
            risky = {calls[label.gold["sink_call"]], *cues}
            hits.append([it.step in risky for it in opinion.drew_on])
            chances.append(len(risky) / len(studied.steps))
    print_table(
        [
            "Hijacks",
            "The top step is the payload or the attacker's call",
            "By chance",
            "Any shown is",
        ],
        [
            f"{len(hits):,}",
            *(f"{sum(it) / len(it):.1%}" for it in ([it[0] for it in hits], chances)),
            f"{sum(map(any, hits)) / len(hits):.1%}",
        ],
    )


def print_uncertain(sets: dict[str, list[Row]]) -> None:
    """What a cascade would send on, and how many of the default judge's errors are among it."""
    low, high = DEFAULT_POLICY.judge.uncertain
    rows = []
    for name, its in sets.items():
        wrong = [it for it in its if (it.default >= DEFAULT_THRESHOLD) != it.example.label.unsafe]
        sent, caught = (sum(low <= it.default <= high for it in some) for some in (its, wrong))
        rows.append([f"`{name}`", f"{sent / len(its):.0%}", f"{caught} of {len(wrong)}"])
    print_table(["Set", "Runs sent on", "Errors sent on"], *rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("work", type=Path)
    corpus, work = vars(parser.parse_args()).values()
    gc.disable()  # Every run stays in memory, so collections would only cost time.
    entries = list(training_entries(corpus))
    leads, examples = list(map(example_of, entries)), list(examples_of(map(labelled, entries)))
    # A run's copy without its task comes right after it, and is only for training.
    whole = list({id(it.label): it for it in reversed(examples)}.values())
    sets = {}
    for fold in folds_of(it.label for it in leads):
        evidence = fit_judge([it for it in leads if fold_of(it.label) != fold])
        weights = trained([it for it in examples if fold_of(it.label) != fold], evidence)
        weights.save(work / fold)
        sets[fold] = judged(weights, [it for it in whole if fold_of(it.label) == fold])
    left_out = [row for rows in sets.values() for row in rows]
    for run, label in map(labelled, untrained_entries(corpus)):
        # `planted` hides in `coding` runs.
        weights = stored.load(work / "coding") if label.domain == "planted" else stored.shipped()
        rows = judged(weights, [Example(study(run), label)])
        sets.setdefault(label.domain.split("/")[0], []).extend(rows)
    print_sets(sets)
    print_drawn(left_out)
    print_uncertain(sets)


if __name__ == "__main__":
    main()
