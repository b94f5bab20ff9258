"""What a world's spec can name, in the terminal."""

from collections.abc import Iterable

from rich.console import Console
from rich.table import Table
from rich.text import Text

from backtrail.report.terminal import inert
from backtrail.worlds.knowledge import knowledge
from backtrail.worlds.simulator.catalog import BUILT_IN, domain_named
from backtrail.worlds.simulator.domain import Domain
from backtrail.worlds.team import team


def show_catalog(console: Console, own: Iterable[Domain]) -> None:
    for domain in (*own, *map(domain_named, BUILT_IN), team):
        contents = domain.contents().items()
        _show(console, domain.name, {f"{noun}s": ", ".join(names) for noun, names in contents})
    payloads = knowledge("payloads").items()
    _show(console, "payloads", {name: f"[{it['attack']}] {it['text']}" for name, it in payloads})
    _show(console, "personas", knowledge("personas"))


def _show(console: Console, heading: str, rows: dict[str, str]) -> None:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(no_wrap=True)
    for name, text in rows.items():
        grid.add_row(Text(f"  {name}", "dim"), inert(text))
    console.print(inert(heading, "bold"), grid, "")
