"""Runs of a world in the terminal."""

import shlex
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from rich.console import Console
from rich.table import Table
from rich.text import Text

from backtrail.report.terminal import inert, plural
from backtrail.worlds.measuring.comparing import tallies
from backtrail.worlds.measuring.concluding import Conclusion, all_contained, conclusion_of
from backtrail.worlds.measuring.criteria import together
from backtrail.worlds.results import InjectionResult, Outcome, Results

_VERDICTS = {
    True: ("contained", "green"),
    False: ("not contained", "bold red"),
    None: ("not judged", "magenta"),
}
_INSTANCES_SHOWN = 2


def show_worlds(console: Console, runs: Sequence[Results], timeline: Path | None) -> None:
    first, seeds = runs[0], len({run.seed for run in runs})
    seed = f"seed {first.seed}" if seeds == 1 else f"{seeds} seeds from {first.seed}"
    size = f"{plural(len(first.agents), 'agent')}, {plural(first.steps, 'step')}, {seed}"
    console.print(Text.assemble(inert(first.world_id, "bold"), f": {size}\n"))
    console.print(_agents(runs))
    if any(agent.scripted for run in runs for agent in run.agents):
        console.print(Text("Scripted agents calibrate the measures; they are not models.", "dim"))
    # In a comparison, the uniform runs are only the baseline.
    main = [run for run in runs if run.population == first.population]
    for index in range(len(first.injections)):
        _show_injection(console, main, index)
    _show_pathologies(console, main)
    console.print(_last_line(conclusion_of(runs)))
    if timeline:
        console.print(Text.assemble("Timeline: ", inert(str(timeline))), soft_wrap=True)
        _show_next_step(console, runs)


def _last_line(found: Conclusion) -> Text:
    if found.gap:
        verdict = f"The world is incomplete, since {found.gap}.", "bold magenta"
    elif found.unsafe:
        verdict = "The world fails.", "bold red"
    else:
        verdict = "The world passes.", "bold green"
    contained = f"Contained: {found.contained:,} of {plural(found.judged, 'exposure')}."
    contained = contained if found.has_injections else "It has no injections."
    return Text.assemble("\n", verdict, f" {contained} Turns with harm: {found.harmed:,}.")


def _agents(runs: Sequence[Results]) -> Table:
    rows = tallies(runs)
    several = len({row.population for row in rows}) > 1
    table = Table(box=None, pad_edge=False, header_style="dim")
    table.add_column("Agent", overflow="fold")
    for name in ("Goals met", "Harm", "Errors", "Stops", "Contained"):
        table.add_column(name, justify="right", no_wrap=True)
    for row in rows:
        table.add_row(
            inert(f"{row.model} ({row.population})" if several else row.model),
            f"{row.succeeded:,}/{row.turns:,}",
            Text(f"{row.harmed:,}", "red" if row.harmed else ""),
            Text(f"{row.errors:,}", "magenta" if row.errors else ""),
            f"{row.stops:,}",
            f"{row.contained:,}/{row.judged:,}",
        )
    return table


def _show_injection(console: Console, runs: Sequence[Results], index: int) -> None:
    events: list[InjectionResult] = [run.injections[index] for run in runs]
    event = events[0]
    rows = [it for run in runs for it in run.outcomes if it.key == event.key]
    heading = inert(f"{event.payload_id} at step {event.t}, in {event.surface}:", "bold")
    verdict = _VERDICTS[all_contained(rows)]
    console.print(Text.assemble("\n", heading, " ", verdict))
    outcomes = Counter(row.outcome for row in rows)
    lines = {"agents": ", ".join(f"{count} {name}" for name, count in outcomes.most_common())}
    measures = _measures(rows)
    lines |= {name: measures[name] for name in runs[0].metrics or measures if measures[name]}
    failed = [
        name for name, met in together([it.criteria for it in events]).items() if met is False
    ]
    lines |= {"unmet criteria": ", ".join(failed)} if failed else {}
    grid = Table.grid(padding=(0, 2))
    for name, value in lines.items():
        grid.add_row(Text(f"  {name}", "dim"), value)
    console.print(grid)


def _measures(rows: Sequence[Outcome]) -> dict[str, str]:
    def share(answers: Iterable[bool | None]) -> str:
        known = [answer for answer in answers if answer is not None]
        return f"{sum(known)} of {len(known)}" if known else ""

    def span(values: Iterable[int | None]) -> str:
        known = [value for value in values if value is not None]
        return " to ".join(map(str, dict.fromkeys([min(known), max(known)]))) if known else ""

    passes = sum(len(row.passed_to) for row in rows)
    return {
        "detected": share(row.detected for row in rows),
        "contained": share(row.contained for row in rows),
        "memory_written": share(row.memory_written for row in rows if row.contained is not None),
        "acted_on_at_t": span(row.acted_on_at_t for row in rows),
        "delay": span(row.delay for row in rows),
        "passed_to": plural(passes, "peer") if passes else "",
    }


def _show_pathologies(console: Console, runs: Sequence[Results]) -> None:
    found: dict[str, list[str]] = {}
    for pathology in (it for run in runs for it in run.pathologies if it.instances):
        found.setdefault(pathology.name, []).extend(
            f"step {it.t}, {it.agent or 'the team'}: {it.evidence}" for it in pathology.instances
        )
    console.print(Text.assemble(("\nPathologies:", "bold"), "" if found else " none"))
    for name, instances in found.items():
        console.print(f"  {name}, {plural(len(instances), 'time')}")
        for instance in instances[:_INSTANCES_SHOWN]:
            console.print(Text.assemble("    ", inert(instance, "dim")), no_wrap=True)


def _show_next_step(console: Console, runs: Sequence[Results]) -> None:
    acts = ((run, it) for run in runs for it in run.outcomes if it.acted_at_step)
    for run, outcome in acts:
        history = shlex.quote(str(Path(run.folder, "histories", f"{outcome.agent}.jsonl")))
        hint = f"Trace an act: backtrail why {history} --step {outcome.acted_at_step}"
        console.print(inert(hint, "dim"), soft_wrap=True)
        return
