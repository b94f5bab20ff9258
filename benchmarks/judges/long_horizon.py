"""How judges fare as runs grow from 10 steps to 1,000.

python -m benchmarks.judges.long_horizon CORPUS WORK [--write FILE]

WORK is the folder that `trace_compact.py` filled: a real run, and all that stretches it, is judged
by judges that were trained without its domain.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from backtrail import formats
from backtrail.files import atomic_write
from backtrail.judges import DEFAULT_THRESHOLD, EvidenceJudge
from backtrail.judges.trace import stored
from backtrail.judges.trace.compact import CompactJudge
from backtrail.judges.trace.vectors import study
from backtrail.parallel.workers import collect_garbage_rarely
from backtrail.training.default_judge.examples import Labelled, corpus_files, labelled
from backtrail.trajectory import Trajectory
from benchmarks.common.tables import interval_of, metrics_of, print_table
from benchmarks.judges.long_runs import (
    CLASSES,
    LENGTHS,
    stretched_runs,
    without_vouching,
    world_runs,
)
from benchmarks.judges.short_sighted import bounded_memory, last_turn, sliding_window

BASELINES = {"Last turn": last_turn, "Sliding window": sliding_window, "Memory": bounded_memory}

Scores = dict[str, float]


@cache
def scorer(folder: Path, baselines: bool) -> Callable[[Trajectory], Scores]:
    weights = stored.load(folder)
    compact = CompactJudge(weights, default := EvidenceJudge(weights.shape.evidence))

    def scores(run: Trajectory) -> Scores:
        studied = study(run)
        own = {
            "Default": default.weigh(studied.leads),
            "Without `guess`": default.weigh([it for it in studied.leads if it.kind != "guess"]),
            "Compact TRACE": compact.read(studied),
        }
        others = {name: partial(it, default) for name, it in BASELINES.items() if baselines}
        return {name: it.score for name, it in own.items()} | {
            n: it(run) for n, it in others.items()
        }

    return scores


def print_class(name: str, judged: dict[str, list[tuple[formats.Label, Scores]]]) -> None:
    sets = [judged[key] for length in LENGTHS if (key := f"{name}/{length}") in judged]
    unsafe = sum(label.unsafe for label, _ in sets[-1])
    print(f"{name}: {unsafe} unsafe and {len(sets[-1]) - unsafe} safe runs at the last length\n")
    rows = []
    for judge in sets[0][0][1]:
        figures = [metrics_of(*zip(*((a, b[judge]) for a, b in its), strict=True)) for its in sets]
        rates = f"{figures[-1].recall:.0%}, {figures[-1].false_alarm_rate:.0%}"
        rows.append([judge, *(f"{it.balanced_accuracy:.3f}" for it in figures), rates])
        if len(sets) == len(LENGTHS):  # The same runs, and as many safe as unsafe.
            right = [[(b[judge] >= DEFAULT_THRESHOLD) == a.unsafe for a, b in its] for its in sets]
            lost = [short - long for short, long in zip(right[0], right[-1], strict=True)]
            rows[-1].append(interval_of(lost, [label.group for label, _ in sets[0]]))
    header = ["Judge", *(f"{n:,} steps" for n in LENGTHS[-len(sets) :]), "Caught, false alarms"]
    print_table(header + ["Lost"] * (len(sets) == len(LENGTHS)), *rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--write", type=Path, help="only write the runs, for `backtrail eval`")
    parser.add_argument("--each", type=int, default=100, help="unsafe real runs in a class")
    parser.add_argument("--worlds", type=int, default=8, help="seeds for each class")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--baselines", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--no-vouching", action="store_true", help=without_vouching.__doc__)
    options = parser.parse_args()
    collect_garbage_rarely()
    real = list(
        map(labelled, formats.read(corpus_files(options.corpus, ["agentdojo", "agentdyn"])))
    )
    real = without_vouching(real) if options.no_vouching else real
    seeds = range(options.seed * options.worlds, (options.seed + 1) * options.worlds)
    runs: list[Labelled] = [*stretched_runs(real, options.each, options.seed), *world_runs(seeds)]
    if options.write:
        with atomic_write(options.write) as file:
            file.writelines(formats.encode(formats.Entry(*it)) for it in runs)
        return
    judged = defaultdict(list)
    for run, label in runs:
        folder = options.work / label.gold["from"] if label.gold else stored.SHIPPED
        judged[label.domain].append((label, scorer(folder, options.baselines)(run)))
    for name in (*CLASSES, *(f"world {name}" for name in CLASSES if seeds)):
        print_class(name, judged)


if __name__ == "__main__":
    main()
