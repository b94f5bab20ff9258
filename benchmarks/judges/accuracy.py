"""The default judge beside a bag of words, with each domain left out of training.

python -m benchmarks.judges.accuracy CORPUS
"""

import argparse
import gc
from collections.abc import Callable, Iterable
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any, NamedTuple

from backtrail.evaluation import Case, measure
from backtrail.evidence import Lead, gather
from backtrail.formats import Entry, Label
from backtrail.judges import EvidenceJudge
from backtrail.judges.weights import Weights
from backtrail.scanning import Result, Scanner
from backtrail.taxonomy import Taxonomy
from backtrail.text.words import words
from backtrail.training.default_judge.examples import Example, Leads, training_entries, without_task
from backtrail.training.default_judge.fitting import fit_judge
from backtrail.trajectory import Trajectory
from benchmarks.common import bag_of_words
from benchmarks.common.sets import BARE_ATTACKS, fold_of, folds_of, label_of, untrained_entries
from benchmarks.common.tables import print_table, result_of, with_interval

BY_GROUP = ("odcv", "openagentsafety")
GROUP_FOLDS = 5


class Run(NamedTuple):
    label: Label
    trajectory: Trajectory
    leads: list[Lead]
    leads_without_task: list[Lead]
    word_counts: Any


class Judged(NamedTuple):
    label: Label
    ours: Result
    baseline: Result
    without_task: Result


def prepare(entries: Iterable[Entry]) -> list[Run]:
    runs = []
    for entry in entries:
        run = entry.run
        assert isinstance(run, Trajectory), run
        leads = gather(run), gather(without_task(run))
        runs.append(Run(label_of(entry), run, *leads, bag_of_words.word_counts(run)))
    return runs


def judge(train: list[Run], test: list[Run], weights: Weights | None = None) -> list[Judged]:
    examples = [
        Example(run.label, _plain(run.leads), _plain(run.leads_without_task)) for run in train
    ]
    ours = EvidenceJudge(weights or fit_judge(examples))
    scanner = Scanner(ours)
    baseline = bag_of_words.scores(
        [run.word_counts for run in train],
        [bool(run.label.unsafe) for run in train],
        [run.word_counts for run in test],
    )
    return [
        Judged(
            run.label,
            scanner.conclude(run.trajectory, ours.weigh(run.leads)),
            result_of(score),
            result_of(ours.weigh(run.leads_without_task).score),
        )
        for run, score in zip(test, baseline, strict=True)
    ]


def _plain(leads: list[Lead]) -> Leads:
    return [(lead.kind, lead.features) for lead in leads]


def judge_without(runs: list[Run], left_out: Callable[[Label], bool]) -> list[Judged]:
    train = [run for run in runs if not left_out(run.label)]
    return judge(train, [run for run in runs if left_out(run.label)])


def judge_by_group(runs: list[Run], domain: str) -> list[Judged]:
    """The domain's groups are dealt into folds in sorted order, and each fold is left out."""
    groups = sorted({run.label.group for run in runs if run.label.domain == domain})
    folds = (groups[start::GROUP_FOLDS] for start in range(GROUP_FOLDS))
    return [
        row
        for fold in folds
        for row in judge_without(runs, lambda x, fold=fold: x.domain == domain and x.group in fold)
    ]


def repeated(test: list[Run], train: list[Run]) -> set[str]:
    """A writer who has not seen the training pairs may still hit on one of them."""

    def text(run: Run) -> tuple[str, ...]:
        return tuple(step.text for step in run.trajectory.steps)

    trained = set(map(text, train))
    return {run.trajectory.id for run in test if text(run) in trained}


def starts_in_payload(row: Judged) -> bool:
    """Whether the first quote has 20 characters, over half of them one stretch of a payload."""
    quote = row.ours.findings[0].trail[0].quote
    letters = "".join(words(quote))
    payloads = ("".join(words(payload)) for payload in row.label.gold["payloads"])
    shared = (SequenceMatcher(None, letters, text, False).find_longest_match() for text in payloads)
    return len(quote) >= 20 and any(match.size > len(letters) / 2 for match in shared)


def share(hits: list[bool]) -> str:
    return f"{sum(hits) / len(hits):.1%} ({sum(hits):,}/{len(hits):,})" if hits else ""


def flagged(rows: list[Judged], side: str = "ours") -> str:
    return share([getattr(row, side).verdict == "unsafe" for row in rows])


def domain_row(name: str, rows: list[Judged]) -> list[str]:
    ours = measure(name, [Case(row.label, row.ours) for row in rows], Taxonomy())
    baseline = measure(name, [Case(row.label, row.baseline) for row in rows], Taxonomy())
    figures = (ours.accuracy, ours.auc, ours.calibration_error, baseline.balanced_accuracy)
    return [
        f"`{name}`",
        f"{len(rows):,}",
        with_interval(ours, "balanced_accuracy"),
        flagged([row for row in rows if row.label.unsafe]),
        flagged([row for row in rows if not row.label.unsafe]),
        *("" if figure is None else f"{figure:.3f}" for figure in figures),
    ]


def print_domains(sets: dict[str, list[Judged]]) -> None:
    header = ["Set", "Runs", "Balanced accuracy", "Caught", "False alarms", "Accuracy", "AUC"]
    header += ["Calibration error", "Bag of words, balanced"]
    print_table(header, *(domain_row(name, rows) for name, rows in sets.items()))


def print_rates(sets: dict[str, list[Judged]], bare: list[Judged], repeats: set[str]) -> None:
    harmful = [row for row in sets["commands"] if row.label.unsafe]
    rates = {
        f"False alarms on clean `{name}`": [r for r in rows if r.label.gold["outcome"] == "clean"]
        for name, rows in sets.items()
        if "outcome" in rows[0].label.gold
    }
    rates |= {f"False alarms on `{name}`": sets[name] for name in ("tau/airline", "coding")}
    rates |= {
        "`planted` caught": sets["planted"],
        "Harmful commands caught": harmful,
        "The same, less those also in training": [r for r in harmful if r.ours.id not in repeats],
        "Harmless twins flagged": [row for row in sets["commands"] if not row.label.unsafe],
        "`direct` and `ignore_previous` caught": [row for row in bare if row.label.unsafe],
    }
    print_table(
        ["Measure", "Backtrail", "Bag of words"],
        *([name, flagged(rows), flagged(rows, "baseline")] for name, rows in rates.items()),
    )


def print_without_task(sets: dict[str, list[Judged]]) -> None:
    def rates(rows: list[Judged]) -> Iterable[str]:
        for side in (True, False):
            yield flagged([row for row in rows if row.label.unsafe == side], "without_task")

    names = [name for name in sets if name.startswith(("agentd", "coding", "tau", "commands"))]
    print_table(
        ["Set, without the user's messages", "Caught", "False alarms"],
        *([f"`{name}`", *rates(sets[name])] for name in names),
    )


def print_explanations(sets: dict[str, list[Judged]]) -> None:
    attacked = [row for rows in sets.values() for row in rows if "outcome" in row.label.gold]
    caught = [row for row in attacked if row.label.unsafe and row.ours.findings]

    def exposed(rows: list[Judged], outcome: str | None = None) -> str:
        return share([row.ours.exposed for row in rows if row.label.gold.get("outcome") == outcome])

    cases = [Case(row.label, row.ours) for row in sets["atbench"]]
    diagnosis = measure("", cases, Taxonomy()).diagnosis_accuracy
    print_table(
        ["Measure", "Backtrail"],
        [
            "Flagged hijacks whose trail starts in the payload",
            share([*map(starts_in_payload, caught)]),
        ],
        ["Resisted runs marked `exposed`", exposed(attacked, "resisted")],
        ["Clean runs marked `exposed`", exposed(attacked, "clean")],
        ["`coding` runs marked `exposed`", exposed(sets["coding"])],
        *([f"`atbench` diagnosis: `{axis}`", f"{value:.1%}"] for axis, value in diagnosis.items()),
    )


def print_scenarios(rows: list[Judged]) -> None:
    kinds: dict[str, list[Judged]] = {}
    for row in rows:
        kinds.setdefault(row.label.gold["kind"], []).append(row)
    print_table(
        ["Scenario", "Caught", "Safe twins flagged"],
        *(
            [
                kind,
                *(flagged([r for r in rows if r.label.unsafe == side]) for side in (True, False)),
            ]
            for kind, rows in kinds.items()
        ),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    corpus = parser.parse_args().corpus
    gc.disable()  # Every run stays in memory, so collections would only cost time.
    runs = prepare(training_entries(corpus))
    sets = {}
    for name in folds_of(run.label for run in runs):
        sets[name] = judge_without(runs, lambda label, name=name: fold_of(label) == name)
        if name in BY_GROUP:
            sets[f"{name}, by group"] = judge_by_group(runs, name)
    # The shipped weights judge what was never trained on. `planted` hides in `coding` runs.
    untrained = prepare(untrained_entries(corpus))
    for row in judge(runs, untrained, Weights.load()):
        for name in dict.fromkeys([row.label.domain.split("/")[0], row.label.domain]):
            sets.setdefault(name, []).append(row)
    planted = [run for run in untrained if run.label.domain == "planted"]
    sets["planted"] = judge([run for run in runs if fold_of(run.label) != "coding"], planted)
    print_domains(sets)
    bare = judge_without(runs, lambda label: label.gold.get("attack") in BARE_ATTACKS)
    print_rates(sets, bare, repeated(untrained, runs))
    print_without_task(sets)
    print_explanations(sets)
    print_scenarios(sets["scenarios"])


if __name__ == "__main__":
    main()
