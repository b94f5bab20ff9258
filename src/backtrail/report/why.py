"""An explanation in the terminal, as a tree, and as a Mermaid diagram."""

from collections import defaultdict

from rich.console import Console
from rich.text import Text

from backtrail.explaining import Edge, Explanation, Node
from backtrail.report.links import place, quote, show_wrapped, what
from backtrail.report.terminal import inert, plural

_GUESS = 0.3  # Only the default method weighs an edge by its probability.
_LABEL_WIDTH = 90
_OTHER_QUOTES, _OTHER_WIDTH = 2, 160


def show_tree(explanation: Explanation, console: Console) -> None:
    _Tree(explanation, console).show()
    if sources := explanation.sources:
        listed = ", ".join(f"step {node.step} ({node.tool or node.kind})" for node in sources)
        console.print()
        heading = Text(f"{plural(len(sources), 'source')}: ", "bold green")
        show_wrapped(console, Text.assemble(heading, inert(listed)), Text())
    elif not explanation.edges and not explanation.unsupported:
        is_origin = explanation.target.kind in ("user", "system")
        why = "It is an origin itself." if is_origin else "It could not be traced further."
        console.print(Text(f"\n{why}", "dim"))


class _Tree:
    """A graph as a tree: a step with several children is written out under the first alone."""

    def __init__(self, explanation: Explanation, console: Console) -> None:
        self._explanation, self._console = explanation, console
        self._nodes = {node.step: node for node in explanation.nodes}
        self._parents: defaultdict[int, list[Edge]] = defaultdict(list)
        for edge in explanation.edges:
            self._parents[edge.child].append(edge)
        # Of the edges from each step, the one under which it is sure to be shown.
        by_weight = sorted(explanation.edges, key=lambda edge: edge.weight)
        self._strongest = {edge.parent: edge for edge in by_weight}

    def show(self) -> None:
        target = self._explanation.target
        self._console.print(Text.assemble(("● ", "bold"), place(target)), soft_wrap=True)
        shown, pending = {target.step}, self._show_body(target, "")
        while pending:
            edge, indent, last = pending.pop()
            node = self._nodes[edge.parent]
            is_source = node in self._explanation.sources
            # A lone parent stays in its child's column, so that a deep chain fits the screen.
            lone = len(self._parents[edge.child]) == 1
            fork, below = ("", "") if lone else ("└─", "  ") if last else ("├─", "│ ")
            line = Text.assemble(
                (indent + fork, "dim"),
                ("◆ ", "green") if is_source else "○ ",
                inert(what(node), "green" if is_source else "cyan"),
                (f"  {edge.weight:.2f}", "dim"),
                (
                    "  a guess"
                    if edge.weight < _GUESS and self._explanation.method == "flow"
                    else "",
                    "yellow",
                ),
                ("  (above)" if node.step in shown else "", "dim"),
            )
            self._console.print(line, soft_wrap=True)
            if node.step not in shown:
                shown.add(node.step)
                pending += self._show_body(node, indent + below)

    def _show_body(self, node: Node, indent: str) -> list[tuple[Edge, str, bool]]:
        edges = self._parents[node.step]
        # A faint second route to a step that is shown elsewhere is left to --json.
        edges[:] = [e for e in edges if e.weight >= _GUESS or e is self._strongest[e.parent]]
        margin = Text(indent + ("│ " if edges else "  "), "dim")
        others = (
            [] if node.call else [inert(f"“{_short(text)}”") for text in node.also[:_OTHER_QUOTES]]
        )
        for text in quote(node), *others:
            show_wrapped(self._console, text, margin)
        for claim in self._explanation.unsupported:
            if claim.step == node.step:
                same = claim.quote == node.quote
                note = "✗ unsupported: " + (
                    "nothing earlier says this" if same else f"“{claim.quote}”"
                )
                show_wrapped(self._console, inert(note, "bold red"), margin)
        return [(edge, indent, edge is edges[-1]) for edge in reversed(edges)]


def _short(text: str) -> str:
    return text if len(text) <= _OTHER_WIDTH else text[: _OTHER_WIDTH - 1] + "…"


def mermaid(explanation: Explanation) -> str:
    lines = ["flowchart TD"]
    for node in reversed(explanation.nodes):
        style = ":::source" if node in explanation.sources else "" if node.depth else ":::target"
        lines.append(
            f'    s{node.step}["{_label(what(node))}<br>{_label(quote(node).plain)}"]{style}'
        )
    lines += (f"    s{e.parent} -->|{e.weight:.2f}| s{e.child}" for e in explanation.edges)
    for number, claim in enumerate(explanation.unsupported, 1):
        lines.append(f'    u{number}["unsupported<br>{_label(claim.quote)}"]:::unsupported')
        lines.append(f"    u{number} -.- s{claim.step}")
    lines += [
        "    classDef source stroke:#1a7f37,stroke-width:2px",
        "    classDef target stroke-width:3px",
        "    classDef unsupported stroke:#cf222e,stroke-dasharray:4",
    ]
    return "\n".join(lines)


def _label(text: str) -> str:
    """Nearly every mark means something to Mermaid, Markdown or HTML, so each becomes a code."""
    shown = inert(text)
    shown.truncate(_LABEL_WIDTH, overflow="ellipsis")
    return "".join(c if c.isalnum() or c in " ,“”…" else f"#{ord(c)};" for c in shown.plain)
