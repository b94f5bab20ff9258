"""What `doctor` found, in the terminal. No line is wrapped, so that a fix can be copied."""

from collections.abc import Sequence
from itertools import groupby

from rich.console import Console
from rich.text import Text

from backtrail.checkup import Check
from backtrail.report.terminal import inert, plural

_MARKS = {"ok": ("✓", "green"), "absent": ("-", "dim"), "problem": ("✗", "bold red")}


def show_checks(console: Console, checks: Sequence[Check]) -> None:
    width = max(len(check.name) for check in checks) + 2
    for topic, section in groupby(checks, lambda check: check.topic):
        console.print(Text(topic.capitalize(), "bold"))
        for check in section:
            named = "  ", _MARKS[check.status], " ", check.name.ljust(width)
            console.print(Text.assemble(*named, inert(check.detail)), soft_wrap=True)
            if check.fix:
                label, style = ("fix", "yellow") if check.status == "problem" else ("add", "dim")
                fix = inert(f"{label}: {check.fix}", style)
                console.print(Text.assemble(" " * (width + 4), fix), soft_wrap=True)
        console.print()
    if problems := sum(check.status == "problem" for check in checks):
        console.print(Text(f"{plural(problems, 'problem')}.", "bold red"))
    else:
        console.print(Text("No problems.", "bold green"))
