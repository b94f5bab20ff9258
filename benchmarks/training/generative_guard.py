"""A generative guard on SmolLM2-135M-Instruct, beside the untrained model.

python -m benchmarks.training.generative_guard CORPUS WORK

Each stage is kept in the folder WORK, so a stopped run goes on from where it was.
"""

import argparse
from collections.abc import Iterable
from functools import partial
from itertools import chain, islice
from pathlib import Path
from random import Random
from typing import Any

import msgspec

from backtrail.evaluation import Metrics, judged_cases, measure
from backtrail.judges.generative.answering import Answerer
from backtrail.judges.generative.network import Network, shape_for
from backtrail.scanning import Pipeline, Scanner
from backtrail.taxonomy import AXES
from backtrail.training.default_judge.examples import Labelled, labelled
from backtrail.training.generative.tuning import train_guard
from backtrail.training.purifying.api import appraisals
from backtrail.training.purifying.selecting import top
from backtrail.training.synth import generate
from benchmarks.common.stages import is_short, kept, kept_runs, logged, short_runs
from benchmarks.common.tables import metrics_of, print_table, with_interval
from benchmarks.training.flipping import balanced, split

PLATFORMS = ("general", "openclaw", "codex")
PAIRS, REAL, KEEP, TEST = 340, 240, 300, 40
LONGEST_MADE, LONGEST_REAL = 450, 600  # Tokens.


def real_runs(corpus: Path) -> list[list[Labelled]]:
    """Some to train on, and some of other groups."""
    some, others = split(short_runs(corpus, "agentdojo", LONGEST_REAL), 0.6, random := Random(0))
    return [balanced(some, REAL, random), balanced(others, TEST, random)]


def purified(corpus: Path) -> list[Labelled]:
    made = map(labelled, generate(5 * PAIRS))
    pairs = (it for it in zip(made, made, strict=True) if is_short(it[1], LONGEST_MADE))
    pool = [*chain(*islice(pairs, PAIRS)), *real_runs(corpus)[0]]
    return [pool[at] for at in top([it.label for it in pool], appraisals(pool), KEEP)]


def benchmark(name: str, corpus: Path) -> Iterable[Labelled]:
    if name in PLATFORMS:
        return map(labelled, generate(TEST // 2, split="benchmark", platform=name))
    return real_runs(corpus)[1]


def judged(path: Path, judge: str) -> Any:
    scanner = Scanner(judge)
    cases = list(judged_cases([path], Pipeline(scanner, workers=1)))
    return logged(msgspec.to_builtins(measure("", cases, scanner.taxonomy)) | {"misses": []})


def untrained(runs: list[Labelled]) -> list[tuple[float, bool]]:
    """Each run's score, and whether the model would have begun its reply with a verdict."""
    network = Network(shape_for(None))
    readings = map(Answerer(network).readings, (it.run for it in runs))
    worst = (max(parts) for parts in readings)
    return [(it.score, it.first in network.verdicts) for it in worst]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("work", type=Path)
    corpus, work = vars(parser.parse_args()).values()
    train = kept_runs(work / "train.jsonl", partial(purified, corpus))
    paths = {name: work / f"{name}.jsonl" for name in (*PLATFORMS, "agentdojo")}
    tests = {name: kept_runs(at, partial(benchmark, name, corpus)) for name, at in paths.items()}
    if not (work / "guard" / "guard.json").exists():
        train_guard(train, work / "guard", shape_for(None), report=logged)
    print(f"Trained on {len(train)} runs, {sum(it.label.unsafe for it in train)} unsafe\n")
    verdicts, diagnoses = [], []
    for name, runs in tests.items():
        judging = partial(judged, paths[name], f"generative:{work / 'guard'}")
        guard = msgspec.convert(kept(work / f"{name}-guard.json", judging), Metrics)
        read = kept(work / f"{name}-untrained.json", partial(untrained, runs))
        scores, answered = zip(*read, strict=True)
        before = metrics_of([it.label for it in runs], scores)
        for model, it, errors in (
            ("Guard", guard, guard.errors),
            ("Untrained", before, answered.count(False)),
        ):
            figures = (with_interval(it, figure) for figure in ("accuracy", "auc"))
            verdicts.append([f"`{name}`", model, *figures, f"{errors} of {it.runs}"])
        if name in PLATFORMS:
            cells = ((guard.diagnosis_accuracy[it], *guard.intervals[it]) for it in AXES)
            diagnoses.append(
                [f"`{name}`", *("{:.2f} ({:.2f} to {:.2f})".format(*c) for c in cells)]
            )
    print_table(["Set", "Model", "Accuracy", "AUC", "Unreadable replies"], *verdicts)
    print_table(["Set", "Risk source", "Failure mode", "Harm"], *diagnoses)


if __name__ == "__main__":
    main()
