"""What every view says."""

from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

from backtrail.circuits.circuit import Circuit, Edge, Measures, name_of
from backtrail.circuits.results import KEPT, MOVED, Capture, Drift
from backtrail.report.terminal import plural
from backtrail.text.showing import printable

MEANINGS = {
    "faithfulness": "what these heads recover alone",
    "completeness": "how alike it and the model are when parts of it go",
    "minimality": "the heads whose loss it notices",
}
_WEAK = 0.5


def share(value: float, digits: int = 1) -> str:
    return f"{value:z.{digits}%}".replace("-", "\u2212")


def spaced(text: str) -> str:
    """Safe to show, with the spaces at its ends: they are part of a token."""
    shown = printable(text.replace("\n", "\u21b5"))
    return " " * text.startswith(" ") + shown + " " * (text.endswith(" ") and bool(shown))


def answer_of(circuit: Circuit) -> str:
    total = circuit.model.layers * circuit.model.heads
    said = (
        f"{len(circuit.heads)} of {total} heads recover {share(circuit.faithfulness, 0)} of the "
        f"gap in logit difference, on {plural(circuit.prompts[1], 'unseen pair')}."
    )
    if circuit.random:
        best = max(it.faithfulness for it in circuit.random)
        said += (
            f" The best of {plural(len(circuit.random), 'random set')} recovers {share(best, 0)}."
        )
    return said


def measures_of(circuit: Circuit) -> Iterator[tuple[str, str, str]]:
    """Each name, with the circuit's figure and the random subgraphs' mean."""
    for name in Measures.__struct_fields__:
        random = (
            share(fmean(getattr(it, name) for it in circuit.random), 0) if circuit.random else ""
        )
        yield name, share(getattr(circuit.measures, name), 0), random


def warnings_on(circuit: Circuit) -> Iterator[str]:
    if not circuit.ability.is_able:
        yield f"the model fails the unseen prompts, so this explains little: {circuit.ability}"
    if circuit.faithfulness < _WEAK:
        yield "these heads recover under half of the gap; try more --heads or --prompts"


def figures_of(circuit: Circuit) -> dict[str, Any]:
    measures = {name: getattr(circuit.measures, name) for name in Measures.__struct_fields__}
    more = ("random", "ability", "model", "members", "edges", "features")
    return {"heads": circuit.heads, **measures, "task": circuit.task.name} | {
        it: getattr(circuit, it) for it in more
    }


def path_of(edge: Edge) -> str:
    receiver = f"the {edge.via} of {name_of(edge.receiver)}" if edge.receiver else "the logits"
    return f"{name_of(edge.sender)} \u2192 {receiver}"


def said_of_capture(done: Capture, store: Path) -> str:
    known = f" It already held {plural(done.known, 'run')} of these." * bool(done.known)
    return (
        f"Added {plural(done.runs, 'run')} to {store}: {plural(done.tokens, 'token')} and "
        f"{plural(done.decisions, 'decision')}, at layer {done.layer}.{known}"
    )


def said_of_drift(it: Drift) -> str:
    return (
        f"The dictionary has drifted by {it.drift:.3f}: {it.kept:,} features are kept (cosine "
        f"{KEPT} or more), {it.moved:,} have moved, {it.lost:,} are lost (under {MOVED}), and "
        f"{it.new:,} are new."
    )
