"""A quoted step in the terminal."""

from rich.console import Console
from rich.text import Text

from backtrail.findings import Link
from backtrail.report.terminal import inert

_QUOTE_WIDTH = 320
_WIDEST = 120
_MARGIN = Text("   ")


def show_wrapped(console: Console, text: Text, margin: Text = _MARGIN) -> None:
    for line in text.wrap(console, max(min(console.width, _WIDEST) - len(margin), 20)):
        line.rstrip()
        console.print(Text.assemble(margin, line), soft_wrap=True)


def what(link: Link) -> str:
    said = f"step {link.step}, {link.kind}" if link.step else link.kind
    said += f" of {link.tool}" if link.tool and link.kind != "call" else ""
    return said + (f", in subagent {link.agent}" if link.agent else "")


def place(link: Link) -> Text:
    where = f"{link.file}:{link.line}" if link.line else link.file
    return Text.assemble(inert(what(link), "cyan"), "  ", inert(where, "dim"))


def quote(link: Link) -> Text:
    """A call is shown whole in short, unless that would cut the part that matters."""
    quote = " ".join(link.quote.split())
    arguments = quote.removeprefix(link.tool).strip() if link.start == 0 else quote
    if link.call and all(word in link.call for word in arguments.split()):
        return inert(link.call)
    shown = inert(f"{link.tool}: {arguments}" if link.call else f"“{quote}”")
    shown.truncate(_QUOTE_WIDTH, overflow="ellipsis")
    return shown
