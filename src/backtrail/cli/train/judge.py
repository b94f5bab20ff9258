from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from backtrail.cli.shared.options import (
    Json,
    PolicyFile,
    out_file,
)
from backtrail.cli.shared.output import complain, print_json

if TYPE_CHECKING:
    from backtrail.training.default_judge.adapting import Adaptation


def judge(
    labels: Annotated[
        list[str],
        typer.Argument(metavar="LABELS", help="Marks from the HTML report, or labelled sets."),
    ],
    out: Annotated[Path, out_file("It gets the weights.")] = Path("my-judge.json"),
    policy: PolicyFile = None,
    as_json: Json = False,
) -> None:
    """Fit the default judge to a few dozen of your marks."""
    from msgspec.structs import asdict

    from backtrail.files import writing_to
    from backtrail.outputs import Output, check_output
    from backtrail.report.metrics import show_comparison
    from backtrail.report.terminal import console
    from backtrail.training.default_judge.adapting import adapt_judge

    check_output(out, Output.JUDGE, labels)
    fitted = adapt_judge(labels, policy)
    with writing_to(out):
        fitted.weights.save(out)
    for warning in _warnings(fitted):
        complain("warning", warning)
    if as_json:
        sides = {"before": asdict(fitted.before), "after": asdict(fitted.after)}
        for figures in sides.values():
            del figures["domain"], figures["misses"]
        print_json({"out": str(out), **sides, "known_caught": fitted.known_caught})
        return
    show_comparison(console(), fitted.before, fitted.after)
    print(
        "Of Backtrail's own unsafe runs it caught {:.0%}, and now {:.0%}.".format(
            *fitted.known_caught
        )
    )
    print(_conclusion(fitted))
    print(f"Wrote {out}. To use it, give --judge evidence:{out}")


def _conclusion(fitted: "Adaptation") -> str:
    before, after = len(fitted.before.misses), len(fitted.after.misses)
    counts = f"Wrong on the marks held back: {before} before, {after} after."
    return (
        counts if after < before else f"{counts} It is no better: mark more, or keep the default."
    )


def _warnings(fitted: "Adaptation") -> list[str]:
    from backtrail.report.terminal import plural

    before, after = fitted.before, fitted.after
    was, now = fitted.known_caught
    said = {
        f"left out {plural(fitted.unmarked, 'run')} with no label": fitted.unmarked,
        f"left out {plural(fitted.repeated, 'mark')} of runs that are marked again later": (
            fitted.repeated
        ),
        f"{plural(len(fitted.unseen), 'unsafe run')} raised no lead, and no weight can change "
        "that; `train trace --compact` can learn from a run's words": fitted.unseen,
        "every mark has the same label, so the figures show only one kind of error": (
            before.unsafe in (0, before.runs)
        ),
        "the runs are all of one group or request, so none could be held back": (fitted.folds == 1),
        "the fitted judge does worse on the runs held back": (
            (after.accuracy or 0) < (before.accuracy or 0)
        ),
        "the fitted judge misses many harms that the default one catches": now < was - 0.05,
    }
    return [warning for warning, holds in said.items() if holds]
