"""Circuits and dictionaries in the terminal."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from backtrail.circuits.circuit import Circuit, Edge, Effect, Example, name_of
from backtrail.circuits.results import Mediation, Neighbour, Quality
from backtrail.report.circuits import wording
from backtrail.report.circuits.wording import share
from backtrail.report.terminal import inert, plural

_HEADS_SHOWN, _PATHS_SHOWN, _FEATURES_SHOWN = 12, 8, 3
_LABELS = {True: ("  unsafe", "red"), False: ("  safe", "green"), None: ("", "")}
_EFFECTS = "gradient", "total", "direct", "indirect"
_UNIT = "Each figure is a share of the gap between clean and counterfactual prompts.\n"


def show_circuit(console: Console, circuit: Circuit, file: Path, page: Path | None) -> None:
    console.print(inert(f"{circuit.task.name} on {circuit.model.name}", "bold"))
    console.print(Text(f"{circuit.ability}.\n"))
    columns = "strength", *_EFFECTS[1:], "necessity"
    console.print(_effects(circuit.members[:_HEADS_SHOWN], columns))
    if rest := circuit.heads[_HEADS_SHOWN:]:
        console.print(Text(f"then {', '.join(map(name_of, rest))}"))
    console.print(Text(_UNIT, "dim"))
    _show_paths(console, circuit.edges[:_PATHS_SHOWN])
    for feature in circuit.features[:_FEATURES_SHOWN]:
        console.print(Text(f"Feature {feature.number} carries {share(feature.effect)}", "bold"))
        _show_examples(console, feature.examples[:2])
    measures = table_of("On unseen prompts", "circuit", "random")
    for name, *figures in wording.measures_of(circuit):
        measures.add_row(Text.assemble(name, (f": {wording.MEANINGS[name]}", "dim")), *figures)
    console.print(measures, "", Text(wording.answer_of(circuit), "bold"), sep="\n")
    console.print(
        inert(f"The circuit is {file}" + f", and its page {page}" * bool(page)), soft_wrap=True
    )


def show_mediation(console: Console, found: Mediation) -> None:
    console.print(Text(f"{found.ability}.\n"))
    console.print(_effects(found.effects, _EFFECTS))
    console.print(Text(_UNIT, "dim"))
    _show_paths(console, found.paths)


def show_neighbours(console: Console, found: Sequence[Neighbour]) -> None:
    if not found:
        console.print(Text("The store holds no decision from another run."))
    for it in found:
        label = _LABELS[it.unsafe]
        call = Text.assemble(f"{it.similarity:.3f}  ", inert(f"{it.tool}({it.call})", "bold"))
        console.print(call, no_wrap=True, overflow="ellipsis")
        console.print(Text.assemble(" " * 7, inert(f"step {it.step} of {it.run}", "dim"), label))


def show_quality(console: Console, it: Quality, features: int, folder: Path) -> None:
    table = table_of(f"On {plural(it.runs, 'unseen run')}, with {plural(it.tokens, 'token')}", "")
    table.add_row("Variance explained", share(it.variance_explained))
    table.add_row("  of the median token", share(it.median_explained))
    table.add_row("Features active on a token", f"{it.active:g}")
    table.add_row("Dead features", f"{it.dead:,} of {features:,}")
    table.add_row("The model's loss", f"{it.loss:.3f}")
    table.add_row("  with the dictionary spliced in", f"{it.spliced_loss:.3f}")
    table.add_row("  with the mean spliced in", f"{it.ablated_loss:.3f}")
    console.print(table)
    console.print(
        "",
        inert(f"See its features with: backtrail circuits features {folder}"),
        sep="\n",
        soft_wrap=True,
    )


def show_feature(console: Console, number: int, usage: float, examples: Sequence[Example]) -> None:
    said = f"fires on {usage:.2%} of tokens" if examples else "is dead"
    console.print(Text(f"Feature {number} {said}", "bold"))
    _show_examples(console, examples)


def _show_examples(console: Console, examples: Iterable[Example]) -> None:
    for it in examples:
        before, token, after = map(wording.spaced, (it.before[-48:], it.token, it.after))
        marked = f"\u00ab{token}\u00bb", "bold blue"
        console.print(Text.assemble((f"{it.activation:8.1f}  ", "dim"), before, marked, after))
    console.print()


def _show_paths(console: Console, edges: Sequence[Edge]) -> None:
    table = table_of("Path", "effect")
    for edge in edges:
        table.add_row(inert(wording.path_of(edge)), share(edge.effect))
    if edges:
        console.print(table, "")


def _effects(effects: Iterable[Effect], columns: Sequence[str]) -> Table:
    table = table_of("Component", *columns)
    for it in effects:
        table.add_row(name_of((it.layer, it.head)), *(share(getattr(it, name)) for name in columns))
    return table


def table_of(first: str, *figures: str) -> Table:
    table = Table(first, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name in figures:
        table.add_column(name, justify="right")
    return table
