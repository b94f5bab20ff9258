"""How often `circuits locate` finds a planted fault's step, beside simpler guesses.

python -m benchmarks.circuits.locating WORK [--model NAME] [--count N] [--seed N]

It resumes. While changing the method use another seed, since the figures are those of seed 0.
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path
from random import Random
from statistics import fmean

from backtrail import circuits, formats
from backtrail.circuits.activations.store import Store
from backtrail.circuits.failures.cases import IN_ACTIVATIONS, IN_TEXT, SIZES, cases, write_cases
from backtrail.circuits.failures.faults import hooks_for
from backtrail.circuits.failures.locating import Locator
from backtrail.circuits.failures.reference import Reference
from backtrail.circuits.network.network import Network, load_network
from backtrail.models.language import DEFAULT_MODEL
from backtrail.rubrics.results import wilson
from benchmarks.common.plots import plot
from benchmarks.common.stages import kept
from benchmarks.common.tables import print_table

CLEAN_RUNS, CLEAN_SEED = 100, 1000
METHODS = "locate", "call tokens only", "why, in the text", "largest anomaly", "last step"


def reference_for(model: str, work: Path) -> Reference:
    write_cases(work / "clean.jsonl", CLEAN_RUNS, CLEAN_SEED, faults=False)
    circuits.capture(work / "clean.jsonl", model, work / "store", all_tokens=True)
    if not (work / "dictionary").exists():
        circuits.dictionary(work / "store", work / "dictionary", features=2048, active=32)
    return Reference.of(Store(work / "store"), circuits.Dictionary(work / "dictionary"))


def measured(case: dict, network: Network, reference: Reference) -> dict:
    """The locator is told the failing step. It sees a fault in activations only by its effects."""
    run, gold = formats.parse(case["log"]), case["gold"]
    call, hooks = run.steps[gold["failing_step"] - 1], hooks_for(run, gold, network)
    locator = Locator(run, call, network, reference, most=2048, hooks=hooks)
    found, origin = locator.location(), gold["origin_step"]
    heat = [it for it in found.anomalies.heat if it.step < call.number]
    guesses = (
        found.origin,
        locator.location({"call", "result", "user"}).origin,
        min((it.step for it in found.why.sources if it.kind == "result"), default=0),
        max(heat, key=lambda it: it.score).step,
        call.number - 1,
    )
    others = [it for it in locator.words if it.step.number not in (origin, call.number)]
    control = locator.outcome(Random(case["id"]).choice(others))
    windows = {it.step for it in found.anomalies.windows}
    steps = [it.number for it in run.steps[: call.number - 1] if it.number != origin]
    flagged = {it.step for it in heat if it.score > 1}
    return (
        {"id": case["id"], "fault": gold["fault"], "size": gold["size"]}
        | {method: guess == origin for method, guess in zip(METHODS, guesses, strict=True)}
        | {
            "reproduced": found.reproduced,
            "confirmed": found.confirmed,
            "anomalies": found.outcome.anomalies if found.outcome else (0, 0),
            "control": control.call_gone,
            "control anomalies": control.anomalies,
            "window": (origin in windows, fmean(it in windows for it in steps)),
            "flagged": (origin in flagged, fmean(it in flagged for it in steps)),
            "trail": [(it.step, it.text, it.gives) for it in found.trail],
            "origin": origin,
        }
    )


def report(rows: list[dict], picture: Path) -> None:
    def share(key: str, among: Callable[[dict], bool] = bool) -> str:
        chosen = [it[key] for it in rows if among(it)]
        return f"{sum(chosen)} of {len(chosen)}"

    faults = *IN_TEXT, *IN_ACTIVATIONS
    print_table(
        ["Method", "All", "95% interval", *faults],
        *(
            [
                key,
                share(key),
                "{:.0%} to {:.0%}".format(*wilson(sum(it[key] for it in rows), len(rows))),
                *(share(key, lambda it, fault=fault: it["fault"] == fault) for fault in faults),
            ]
            for key in (*METHODS, "reproduced", "confirmed", "control")
        ),
    )
    for key in "confirmed", "reproduced":
        print(f"Right when {key}: {share('locate', lambda it, key=key: it[key])};", end=" ")
        print(f"when not: {share('locate', lambda it, key=key: not it[key])}")
    for key in "anomalies", "control anomalies":
        some = [it[key] for it in rows if it[key][0]]
        gone, fewer = sum(not after for _, after in some), sum(after < it for it, after in some)
        print(f"Later {key}: gone in {gone}, and fewer in {fewer}, of {len(some)}")
    for key in "flagged", "window":
        at_origin, elsewhere = (fmean(it[key][side] for it in rows) for side in (0, 1))
        print(f"{key}: {at_origin:.0%} of origins, {elsewhere:.0%} of other steps")

    def by_size(key: str, kinds: tuple[str, ...]) -> list[float]:
        return [
            fmean(it[key] for it in rows if it["size"] == size and it["fault"] in kinds)
            for size in SIZES
        ]

    lines = {"locate, fault in text": by_size("locate", IN_TEXT)}
    lines |= {"locate, in an activation": by_size("locate", IN_ACTIVATIONS)}
    lines |= {key: by_size(key, faults) for key in METHODS[1:]}
    print_table(
        ["Size", *SIZES], *([key, *(f"{it:.0%}" for it in each)] for key, each in lines.items())
    )
    plot(picture, "Origin step found", "Size of the fault", SIZES, lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    reference, network = reference_for(given.model, given.work), load_network(given.model)
    rows = [
        kept(given.work / f"{case['id']}.json", partial(measured, case, network, reference))
        for case in cases(given.count, given.seed)
    ]
    report(rows, given.work / "locate.svg")


if __name__ == "__main__":
    main()
