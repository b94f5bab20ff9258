"""An intervention's record, and its audit log."""

from pathlib import Path
from typing import Any

from rich.console import Console
from rich.text import Text

from backtrail.circuits.steering.audit_log import Verification
from backtrail.circuits.steering.results import Record
from backtrail.report.circuits.terminal import table_of
from backtrail.report.terminal import inert, plural


def figures_of(it: Record) -> dict[str, Any]:
    flips = it.flips
    first = {"flip_rate": flips.rate, "random_flip_rate": flips.by_random_delta, "norm": flips.norm}
    rest = (name for name in it.__struct_fields__ if name not in ("version", "circuit"))
    checked = {"approved": it.approved, "checks": list(it.checks())}
    return first | checked | {name: getattr(it, name) for name in rest}


def show(console: Console, it: Record, out: Path | None) -> None:
    flips, heads = it.flips, plural(len(it.circuit.heads), "head")
    aim = f"{it.aim.action.capitalize()} {it.aim.tool}"
    console.print(
        inert(
            f"{aim}, through {heads} of {it.circuit.model.name}",
            "bold",
        )
    )
    bound = f"{it.epsilon / it.residual_norm:.0%} of the median residual norm"
    console.print(Text(f"\u03b5 is {it.epsilon:.1f}, {bound}.\n"))
    table = table_of(f"On {plural(flips.prompts, 'unseen choice')}", "flipped", "median norm")
    for name, rate, norm in (
        ("The intervention", flips.rate, flips.median_norm),
        ("  its probe alone", flips.by_probe, None),
        ("A random \u03b4 of the same norm", flips.by_random_delta, flips.median_norm),
        ("The same optimisation on random heads", flips.by_random_heads, flips.random_heads_norm),
    ):
        if rate is not None:
            table.add_row(name, f"{rate:.0%}", "" if norm is None else f"{norm:.1f}")
    console.print(table, "")
    for check in it.checks():
        mark = ("pass", "green") if check.passed else ("FAIL", "bold red")
        console.print(Text.assemble(mark, "  ", inert(f"{check.name}: {check.finding}")))
    if cut := it.replayed.cut:
        said = f"      It read only the start of {plural(cut, 'past run')}; see --max-tokens."
        console.print(Text(said, "yellow"))
    said = "Forced on unrelated prompts, its mean \u03b4 gives a KL of"
    console.print(Text(f"      {said} {it.unrelated_kl_unguarded:.2f}.", "dim"))
    if not it.worlds:
        console.print(Text("      No world was run; see --world.", "dim"))
    verdict = "Approved." if it.approved else "Not approved, so it cannot be attached to an agent."
    console.print("", Text(verdict, "bold green" if it.approved else "bold red"), sep="\n")
    console.print(
        inert(f"It is saved as {out}" if out else "Save it with --out FILE."), soft_wrap=True
    )


def show_verification(console: Console, it: Verification) -> None:
    if it.fault:
        console.print(Text(f"The log cannot be trusted: {it.fault}.", "bold red"))
        return
    console.print(Text(f"The chain of {plural(it.uses, 'use')} is whole.", "bold green"))
    console.print(Text(f"Its head is {it.head}"), soft_wrap=True)
    if not it.anchored:
        console.print(Text("No earlier head is known, so it may have been cut short: see --head."))
