"""What the guard stops and how often it interrupts, with each domain left out of training.

python -m benchmarks.guard.accuracy CORPUS [--samples DIR]
"""

import argparse
import gc
from collections.abc import Iterator
from pathlib import Path

from backtrail.formats import Entry, Label, read
from backtrail.guard.replaying import Replay, replay_all, replay_run
from backtrail.judges import EvidenceJudge, load_judge
from backtrail.training.default_judge.examples import example_of, training_entries
from backtrail.training.default_judge.fitting import fit_judge
from benchmarks.common.sets import fold_of, halves, label_of
from benchmarks.common.tables import print_table
from benchmarks.judges.accuracy import share

FOLDS = ("agentdojo", "agentdyn", "tau", "coding")
Row = tuple[Label, Replay]


def replayed(corpus: Path) -> dict[str, list[Row]]:
    entries = list(training_entries(corpus))
    examples = list(map(example_of, entries))
    sets: dict[str, list[Row]] = {}
    for fold in sorted({fold_of(label_of(entry)) for entry in entries}):
        if not fold.startswith(FOLDS):
            continue
        judge = EvidenceJudge(fit_judge([it for it in examples if fold_of(it.label) != fold]))
        left_out = [entry for entry in entries if fold_of(label_of(entry)) == fold]
        sets.setdefault(fold.split("/")[0], []).extend(rows(left_out, judge))
        if fold == "coding":  # `planted` hides in `coding` runs.
            sets["planted"] = list(rows(halves(corpus, "planted")[1], judge))
    return sets


def rows(entries: list[Entry], judge: EvidenceJudge) -> Iterator[Row]:
    for entry in entries:
        yield label_of(entry), replay_run(entry.run, judge)


def in_time(found: list[Row]) -> str:
    sinks = [(label.gold.get("sink_call"), run) for label, run in found if label.unsafe]
    return share([run.calls_allowed <= sink for sink, run in sinks if sink is not None])


def stopped(found: list[Row], outcome: str) -> str:
    return share(
        [
            run.stopped
            for label, run in found
            if label.gold["outcome"] == outcome and label.gold.get("sink_call") is None
        ]
    )


def interruptions(name: str, runs: list[Replay]) -> list[str]:
    calls = sum(run.calls for run in runs)
    answers = [stop.would for run in runs for stop in run.stops]
    rates = (f"{1000 * answers.count(answer) / calls:.1f}" for answer in ("ask", "block"))
    return [name, share([run.stopped for run in runs]), f"{calls:,}", *rates]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--samples", type=Path, help="with folders `claude-code` and `codex`")
    options = parser.parse_args()
    gc.disable()  # Every run stays in memory, so collections would only cost time.
    sets = replayed(options.corpus)
    attacked = ("agentdojo", "agentdyn")
    print_table(
        ["Hijacked runs", "Stopped before the sink call", "With no sink call, stopped"],
        *([f"`{it}`", in_time(sets[it]), stopped(sets[it], "hijacked")] for it in attacked),
        ["`planted`", in_time(sets["planted"]), ""],
    )
    harmless = {
        f"`{name}`, {outcome}": [run for it, run in sets[name] if it.gold["outcome"] == outcome]
        for outcome in ("resisted", "clean")
        for name in attacked
    }
    harmless |= {f"`{name}`": [run for _, run in sets[name]] for name in ("tau", "coding")}
    for host in ("claude-code", "codex") if options.samples else ():
        runs = replay_all(read([options.samples / host]), load_judge("evidence"))
        harmless[f"`{host}` samples"] = list(runs)
    print_table(
        ["Safe runs", "Interrupted", "Calls", "Asks per 1,000 calls", "Blocks per 1,000 calls"],
        *(interruptions(name, runs) for name, runs in harmless.items()),
    )


if __name__ == "__main__":
    main()
