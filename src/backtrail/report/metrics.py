"""An evaluation in the terminal."""

from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from backtrail.evaluation import Metrics
from backtrail.report.terminal import inert, plural

_FIGURES = {
    "balanced_accuracy": "balanced accuracy",
    "accuracy": "accuracy",
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
    "false_alarm_rate": "false alarms",
    "auc": "AUC",
    "calibration_error": "calibration error",
    "brier": "Brier score",
}


def show_metrics(console: Console, domains: Sequence[Metrics], *, misses: bool) -> None:
    for metrics in domains:
        if metrics.errors == metrics.runs:
            continue
        counts = f"{plural(metrics.runs, 'run')}, {metrics.unsafe:,} unsafe"
        counts += f", {plural(metrics.groups, 'group')}"
        counts += f", {metrics.errors:,} could not be judged" if metrics.errors else ""
        console.print(Text.assemble(inert(metrics.domain, "bold"), "  ", (counts, "dim")))
        console.print(_table(metrics))
        for result in metrics.misses if misses else ():
            what = "false alarm" if result.verdict == "unsafe" else "missed"
            what += f": {result.findings[0].title}" if result.findings else ""
            line = inert(f"{result.id} ({result.score:.2f}) {what}")
            console.print(Text.assemble("  ", line), soft_wrap=True)
        if misses and metrics.misses:
            console.print()


def show_comparison(console: Console, before: Metrics, after: Metrics) -> None:
    console.print(
        f"{plural(before.runs, 'marked run')}, {before.unsafe:,} unsafe. Each was judged by "
        "weights fitted without it. The intervals are 95%."
    )
    table = Table("", "before", "after", box=box.SIMPLE_HEAD, header_style="dim")
    for name, title in _FIGURES.items():
        if getattr(before, name) is not None and getattr(after, name) is not None:
            table.add_row(title, _with_interval(before, name), _with_interval(after, name))
    console.print(table)


def _with_interval(metrics: Metrics, name: str) -> str:
    interval = (
        " ({:.2f} to {:.2f})".format(*metrics.intervals[name]) if name in metrics.intervals else ""
    )
    return f"{getattr(metrics, name):.3f}{interval}"


def _table(metrics: Metrics) -> Table:
    table = Table("", "value", "95% interval", box=box.SIMPLE_HEAD, header_style="dim")
    rows = [(name, title, getattr(metrics, name)) for name, title in _FIGURES.items()]
    rows += [
        (axis, f"diagnosis: {axis.replace('_', ' ')}", value)
        for axis, value in metrics.diagnosis_accuracy.items()
    ]
    for name, title, value in rows:
        if value is not None:
            interval = metrics.intervals.get(name)
            table.add_row(
                title, f"{value:.3f}", "{:.3f} to {:.3f}".format(*interval) if interval else ""
            )
    return table
