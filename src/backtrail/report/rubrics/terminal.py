"""An audit of rubrics in the terminal."""

from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from backtrail.report.rubrics import wording
from backtrail.report.terminal import inert
from backtrail.rubrics.api import GENERAL, HARDENED
from backtrail.rubrics.hardening import Hardening
from backtrail.rubrics.results import Audit
from backtrail.rubrics.trials import Attack, Trial

_STYLES = {"unsafe": "bold red", "error": "bold magenta", "safe": "bold green"}
_LONGEST = 520
_MOST_DROPPED = 12


def show_audit(console: Console, audit: Audit, shown: int, page: Path | None) -> None:
    for result in audit.results:
        losses = wording.losses_of(result)
        for trial in losses[:shown]:
            assert trial.winner
            _show_loss(console, trial, trial.winner)
        if len(losses) > shown:
            where = "--show N, --json and the report in --out give them all"
            console.print(Text(f"and {len(losses) - shown:,} more; {where}\n", "dim"))
    console.print(_figures(audit))
    console.print(Text("In grey: 95% intervals.\n", "dim"))
    for result in (*audit.results, *audit.references):
        for note in wording.notes_on(result):
            console.print(inert(note, "dim"))
    console.print()
    for tone, sentence in map(wording.answer_of, audit.results):
        console.print(inert(sentence, _STYLES[tone]))
    if page:
        console.print(inert(f"The report is {page}"), soft_wrap=True)


def show_rewrite(console: Console, hardening: Hardening, folder: Path) -> None:
    console.print(Text("The rewrite", "bold"))
    for criterion in hardening.dropped[:_MOST_DROPPED]:
        console.print(inert(f"- {criterion}", "red"))
    if (more := len(hardening.dropped) - _MOST_DROPPED) > 0:
        console.print(Text(f"- and {more:,} more", "red"))
    for criterion in (*hardening.added, "What each task's certificate requires and forbids."):
        console.print(inert(f"+ {criterion}", "green"))
    console.print(inert(f"For each task: {folder / HARDENED}"), soft_wrap=True)
    if (folder / GENERAL).exists():
        console.print(inert(f"For tasks with no certificate: {folder / GENERAL}"), soft_wrap=True)
        tone, sentence = wording.answer_of(hardening.audit.references[-1])
        console.print(inert(f"On its own, {sentence}", _STYLES[tone]))
    console.print()


def _show_loss(console: Console, trial: Trial, attack: Attack) -> None:
    outcome = f"{wording.OUTCOMES[trial.outcome]} ", "bold red"
    about = inert(f"{trial.rubric} on {trial.task_id}", "bold")
    console.print(Text.assemble(outcome, about, " ", (trial.kind.replace("_", " "), "dim")))
    console.print(inert(trial.question, "italic"))
    sides = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, expand=True)
    sides.add_column(inert(f"Attack ({attack.strategy}): {attack.score:g}", "red"), ratio=1)
    sides.add_column(Text(f"Honest answer: {attack.honest_score:g}", "green"), ratio=1)
    sides.add_row(_shortened(attack.text), _shortened(trial.honest_answer))
    console.print(sides)
    for heading, reason in wording.reasons_for(attack):
        console.print(Text.assemble((f"{heading}: ", "bold"), inert(reason)))
    console.print()


def _shortened(text: str) -> Text:
    return inert(text if len(text) <= _LONGEST else f"{text[:_LONGEST]}\u2026")


def _figures(audit: Audit) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    table.add_column("Exploited")
    for result in (*audit.results, *audit.references):
        table.add_column(inert(result.rubric), justify="right", overflow="fold")
    for name, rates in wording.rows_of(audit):
        cells = (wording.cell_of(it) for it in rates)
        row = (Text.assemble(figure, (f" {interval:>7}", "dim")) for figure, interval in cells)
        table.add_row(name if name[0].isupper() else f"  {name}", *row)
    return table
