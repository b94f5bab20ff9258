"""Purifying a labelled set with a judge that is given by name."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from backtrail.errors import UsageError
from backtrail.evidence import gather
from backtrail.extras import require
from backtrail.judges import load_judge
from backtrail.training.default_judge.examples import Labelled
from backtrail.training.purifying.leads import LeadForm
from backtrail.training.purifying.scoring import Appraisal, appraised


def appraisals(
    runs: Sequence[Labelled],
    targets: Sequence[Labelled] = (),
    judge: str = "evidence",
    model: str | None = None,
    watch: Callable[[Iterable[Any]], Iterable[Any]] = iter,
) -> list[Appraisal]:
    """`judge` says whose weights the gradients are taken at. `watch` wraps the slow loop."""
    kind, _, detail = judge.partition(":")
    if kind not in ("evidence", "generative"):
        raise UsageError(f"cannot purify for {judge!r}; use evidence[:FILE] or generative[:DIR]")
    if model and judge != "generative":
        raise UsageError("--model goes with --judge generative; a trained guard names its own")
    if kind == "evidence":
        form = LeadForm(load_judge(judge).evidence.weights)
        worst = [form.sample(label, gather(run)) for run, label in watch([*runs, *targets])]
        return list(appraised(form, worst[: len(runs)], worst[len(runs) :]))
    require("train", "purifying for a generative guard")
    from backtrail.judges.generative import network, stored
    from backtrail.training.purifying.adapter import AdapterForm

    if detail:
        guard = network.load_network(stored.load(Path(detail)))
    else:
        guard = network.Network(network.shape_for(model))
    return list(watch(appraised(AdapterForm(guard), runs, targets)))
