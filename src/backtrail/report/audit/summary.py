"""An audit in the terminal."""

from rich.console import Console

from backtrail.audit.results import Audit
from backtrail.report.terminal import inert, plural


def show_audit(console: Console, audit: Audit) -> None:
    for reason in audit.records.incomplete:
        console.print(inert(f"Incomplete: {reason}"))
    console.print(inert(f"{audit.agent}: {plural(len(audit.confirmed), 'confirmed finding')}"))
