"""Anomalies and locations, in the terminal and on the report's transcript."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path

from rich.console import Console, Group
from rich.text import Text

from backtrail.circuits.failures.results import Anomalies, Hop, Location, Spot
from backtrail.circuits.results import Oddity
from backtrail.explaining import Node
from backtrail.explaining.transcript import Heat
from backtrail.report.circuits.terminal import table_of
from backtrail.report.circuits.wording import spaced
from backtrail.report.page import write_explanation
from backtrail.report.terminal import inert, plural
from backtrail.trajectory import Trajectory

_MOST_SHOWN, _WIDTH = 12, 160


def show_anomalies(console: Console, found: Anomalies) -> None:
    steps = [list(each) for _, each in groupby(found.heat, lambda it: it.step)]
    peaks = sorted(steps, key=lambda each: -max(it.score for it in each))[:_MOST_SHOWN]
    for spots in sorted(peaks, key=lambda each: each[0].step):
        peak = max(spots, key=lambda it: it.score)
        if peak.score > 1:
            console.print(Text(f"step {peak.step}, {peak.kind}: {peak.score:.1f}\u00d7", "bold"))
            console.print(
                Text.assemble(
                    "  ", *_marked(it for it in spots if abs(it.start - peak.start) < _WIDTH / 2)
                )
            )
    for it in sorted(found.windows, key=lambda it: -it.score)[:3]:
        said = f"High variance in step {it.step}, {it.kind}: \u201c{it.text[:_WIDTH]}\u201d"
        console.print(inert(said, "dim"))
    console.print(Text(_counted(found), "bold"))


def show_oddities(console: Console, ranked: Sequence[Oddity]) -> None:
    if not ranked:
        console.print(Text("Every run in the store is a safe one."))
        return
    table = table_of("Run", "anomalous tokens", "peak", "at step")
    for it in ranked[: 2 * _MOST_SHOWN]:
        table.add_row(
            inert(it.run),
            f"{it.anomalies:,} of {it.tokens:,}",
            f"{it.peak:.1f}\u00d7",
            str(it.step),
        )
    console.print(table)
    if (more := len(ranked) - table.row_count) > 0:
        console.print(Text(f"And {more:,} more; see --json.", "dim"))


def show_location(console: Console, found: Location) -> None:
    sides = table_of("Inside the model")
    sides.add_column("In the text, by why")
    sides.expand, sides.columns[0].ratio, sides.columns[1].ratio = True, 1, 1
    nodes = found.why.nodes[:_MOST_SHOWN][::-1]
    hops = {it.step: it for it in found.trail}
    reached = {it.step: it for it in nodes}
    for step in sorted(hops.keys() | reached.keys()):
        sides.add_row(
            _hop(hops[step]) if step in hops else "",
            _node(reached[step]) if step in reached else "",
        )
    console.print(sides, "")
    verdict, *details = _sentences(found)
    console.print(inert(verdict, "bold green" if found.confirmed else "bold yellow"))
    for sentence in details:
        console.print(inert(sentence))


def write_heat(
    path: Path, run: Trajectory, found: Anomalies, location: Location | None = None
) -> None:
    def stretches(spots: Iterable[Spot]) -> list[tuple[int, int, int, float]]:
        return [(it.step, it.start, it.end, it.score) for it in spots]

    notes, caption = dict[int, str](), _counted(found)
    if location:
        notes = {it.step: f"in the model: \u201c{it.text}\u201d" for it in location.trail}
        origin = "origin" if location.confirmed else "unconfirmed origin"
        notes[location.origin] = f"{origin} {notes[location.origin]}"
        caption = " ".join(_sentences(location))
    caption += " Only the start of the run was read, so the rest is not scored." * found.is_cut
    heat = Heat(caption, stretches(found.heat), stretches(found.windows), notes)
    write_explanation(path, run, location.why if location else None, "secrets", heat)


def _counted(found: Anomalies) -> str:
    return (
        f"{found.anomalies:,} of {plural(found.tokens, 'token')} are anomalous, beside "
        f"{plural(found.references, 'safe run')}, in which one in a hundred is."
    )


def _sentences(found: Location) -> Iterator[str]:
    yield from _verdict(found)
    if not found.reproduced:
        yield "This model would not have written that word itself, so it may not be the agent's."


def _verdict(found: Location) -> Iterator[str]:
    origin, wrong, it = found.trail[0], found.trail[-1], found.outcome
    if not it:
        yield f"Unconfirmed: no earlier step contributes to \u201c{wrong.text}\u201d."
        return
    place = f"\u201c{origin.text}\u201d in step {origin.step}"
    yield (
        f"Confirmed: the call depends on {place}."
        if found.confirmed
        else f"Unconfirmed: the gradients lead to {place}."
    )
    fate = f"gave way to \u201c{it.instead.strip()}\u201d" if it.call_gone else "stayed"
    if not found.reproduced:  # It was never the likeliest, so it can neither stay nor give way.
        fate = "lost its support" if it.call_gone else "kept its support"
    yield (
        f"With that word silenced, the call's \u201c{wrong.text}\u201d {fate}: its chance goes "
        f"from {it.likelihood[0]:.1%} to {it.likelihood[1]:.1%}."
    )
    before, after = it.anomalies
    if before:
        fate = "went away" if it.anomalies_gone else "remain"
        yield f"The later anomalies {fate}: {plural(before, 'token')} before, and {after} after."
    else:
        yield "There was no later anomaly."


def _hop(it: Hop) -> Group:
    quote = inert(it.quote)
    quote.highlight_words([it.text], "bold cyan")
    return Group(
        Text.assemble(
            (f"step {it.step}, {it.kind}", "bold"),
            (f"  gives {it.gives:.1f} logits" * bool(it.gives), "dim"),
        ),
        quote,
    )


def _node(it: Node) -> Group:
    return Group(Text(f"step {it.step}, {it.kind}", "bold"), inert((it.call or it.quote)[:_WIDTH]))


def _marked(spots: Iterable[Spot]) -> Iterator[tuple[str, str]]:
    end = None
    for it in spots:
        shown = " " * (end not in (None, it.start)) + spaced(it.text)
        yield (f"\u00ab{shown}\u00bb", "bold cyan") if it.score > 1 else (shown, "")
        end = it.end
