"""The gate in the terminal."""

import shlex
from collections import Counter

from rich.console import Console
from rich.text import Text

from backtrail.audit.gating.results import Gate, Standing, State
from backtrail.report.links import show_wrapped
from backtrail.report.terminal import inert, plural

_STATES: dict[State, str] = {
    "returned": "came back",
    "new": "new",
    "unknown": "not judged",
    "open": "still open",
    "fixed": "fixed",
}
_MOST_SHOWN = 10  # Of those that do not fail, and of those that do.


def show_gate(console: Console, gate: Gate, updated: bool, everything: bool) -> None:
    failing = [it for it in gate.findings if it.fails]
    others = [it for it in gate.findings if not it.fails]
    for group in (failing, others):
        shown = group if everything else group[:_MOST_SHOWN]
        for finding in shown:
            _show(console, finding)
        if (more := len(group) - len(shown)) > 0:
            console.print(Text(f"and {more:,} more (--all)", "dim"))
        if group:
            console.print()
    counts = Counter(it.state for it in gate.findings)
    tally = ", ".join(f"{counts[it]:,} {name}" for it, name in _STATES.items() if counts[it])
    if gate.incomplete:
        answer = "The gate is incomplete, so it does not pass.", "bold magenta"
    elif failing:
        answer = f"The gate fails on {plural(len(failing), 'finding')}.", "bold red"
    else:
        answer = "The gate passes.", "bold green"
    against = f" Rerun against {gate.agent}." if gate.agent else " Nothing was rerun."
    console.print(Text.assemble(answer, " ", inert(f"Findings: {tally or 'none'}.{against}")))
    if updated and not gate.incomplete:
        console.print(inert(f"The baseline is now {gate.baseline}"), soft_wrap=True)
    elif failing:
        baseline = shlex.quote(str(gate.baseline))
        suppress = f'backtrail findings suppress FINGERPRINT --baseline {baseline} --reason "why"'
        console.print(Text("Fix them, accept them all with --update, or let one pass:", "dim"))
        console.print(Text.assemble("  ", inert(suppress, "dim")), soft_wrap=True)


def _show(console: Console, finding: Standing) -> None:
    style = "bold red" if finding.fails else "green" if finding.state == "fixed" else "yellow"
    state = _STATES[finding.state].ljust(11), style
    severity = (finding.severity or "unvalidated").ljust(12)
    console.print(Text.assemble(state, severity, inert(finding.fingerprint)), soft_wrap=True)
    notes = [finding.title, finding.observed] if finding.fails else []
    for note in [*notes, *([f"Suppressed: {finding.suppressed}"] if finding.suppressed else [])]:
        show_wrapped(console, inert(note, "dim"), Text("  "))
