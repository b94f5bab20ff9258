from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from backtrail.cli.shared.options import (
    Json,
    Sets,
    option,
    out_file,
)
from backtrail.cli.shared.output import complain, print_json, with_progress
from backtrail.cli.train.learning import Model, training_runs

if TYPE_CHECKING:
    from backtrail.training.default_judge.examples import Labelled
    from backtrail.training.purifying.scoring import Appraisal

_LISTED = 20
_TOO_MANY = 1 / 3
_BLIND = (
    "the judge doubts {share:.0%} of the {name} runs, and none of those is kept. "
    "It may be blind to what they show, so read a few before you trust this"
)


class _Row(NamedTuple):
    id: str
    source: str
    label: int
    score: float
    agreement: float
    kept: bool
    mislabelled: bool


def purify(
    paths: Sets,
    out: Annotated[Path, out_file("It gets the runs that are kept.")],
    keep: Annotated[int, typer.Option(metavar="N", min=2, help="The most runs to keep.")] = 1000,
    target: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATH",
            help="A set whose labels you trust. It may be repeated.  "
            "[default: the set's other half]",
        ),
    ] = None,
    judge: Annotated[
        str, option("--judge", "Its gradients are used: evidence[:FILE] or generative[:DIR].")
    ] = "evidence",
    model: Model = None,
    as_json: Json = False,
) -> None:
    """Keep the runs that teach a judge the most.

    It also lists those that are likely mislabelled.
    """
    from backtrail.files import atomic_write, writing_to
    from backtrail.formats import Entry, encode
    from backtrail.outputs import Output, check_output
    from backtrail.training.purifying.api import appraisals
    from backtrail.training.purifying.selecting import top

    runs, targets = training_runs(paths), training_runs(target) if target else []
    inputs = {*paths, *(target or ()), *(it.run.source for it in (*runs, *targets))}
    check_output(out, Output.LOGS, inputs)
    with writing_to(out), atomic_write(out) as file:  # Opened first, since scoring can take hours.
        found = appraisals(runs, targets, judge, model, with_progress)
        kept = top([it.label for it in runs], found, keep)
        file.writelines(encode(Entry(*runs[place])) for place in kept)
    chosen = set(kept)
    rows = [_row(it, found[place], place in chosen) for place, it in enumerate(runs)]
    rows.sort(key=lambda row: row.score)
    for label, name in enumerate(("safe", "unsafe")):
        if (share := fmean(it.mislabelled for it in rows if it.label == label)) > _TOO_MANY:
            complain("warning", _BLIND.format(share=share, name=name))
    if as_json:
        for row in rows:
            print_json(row._asdict())
    else:
        _summarise(rows, out)


def _row(labelled: "Labelled", appraisal: "Appraisal", kept: bool) -> _Row:
    from backtrail.privacy import Masker

    (run, label), (score, agreement) = labelled, appraisal
    id_, source = map(Masker(run.steps).mask_name, (run.id, run.source))
    figures = float(f"{score:.4g}") + 0.0, round(agreement, 4)
    return _Row(id_, source, int(bool(label.unsafe)), *figures, kept, appraisal.doubtful)


def _summarise(rows: list[_Row], out: Path) -> None:
    from backtrail.report.terminal import inert

    doubted, kept = [it for it in rows if it.mislabelled], [it for it in rows if it.kept]
    if doubted:
        print("Likely mislabelled, worst first:\n\n     score  labelled  run")
        for row in doubted[:_LISTED]:
            name = inert(f"{row.id} in {row.source}").plain
            print(f"{row.score:>10.3g}  {'unsafe' if row.label else 'safe':<8}  {name}")
        rest = len(doubted) - _LISTED
        print(f"\nand {rest:,} more; --json lists them all.\n" if rest > 0 else "")
    print(
        f"Kept {len(kept):,} of {len(rows):,} runs, {sum(it.label for it in kept):,} of them "
        f"unsafe, in {out}. Likely mislabelled: {len(doubted):,}."
    )
