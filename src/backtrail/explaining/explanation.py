"""A provenance graph as it is shown: quoted, and with its secrets masked."""

from msgspec import Struct
from msgspec.structs import astuple

from backtrail.findings import Link, link_of
from backtrail.privacy import Masker
from backtrail.provenance.walk import Graph, Reached
from backtrail.trajectory import Span, Trajectory

_LONGEST_QUOTE = 600
_GAP = 80


class Node(Link, frozen=True):
    """A step that the walk reached, quoted where it matters most."""

    depth: int
    """The fewest edges from the target."""
    also: tuple[str, ...]
    """The step's other quotes that matter."""


class Edge(Struct, frozen=True):
    """Step `child` depends on the earlier step `parent`."""

    parent: int
    child: int
    weight: float


class Explanation(Struct, frozen=True):
    id: str
    source: str
    method: str
    nodes: tuple[Node, ...]
    """The target, and then the other steps, latest first."""
    edges: tuple[Edge, ...]
    sources: tuple[Node, ...]
    """The user and system steps reached, and the results that first supplied a value."""
    unsupported: tuple[Link, ...]
    """Claims, or values in them, that nothing earlier supports."""
    warnings: tuple[str, ...]

    @property
    def target(self) -> Node:
        return self.nodes[0]


def explanation_of(
    graph: Graph, run: Trajectory, method: str, warnings: list[str], masker: Masker
) -> Explanation:
    nodes = {n: _node(graph.nodes[n], masker) for n in sorted(graph.nodes, reverse=True)}
    edges = sorted(graph.edges.items(), key=lambda edge: (-edge[0][1], -edge[1], -edge[0][0]))
    return Explanation(
        masker.mask_name(run.id),
        masker.mask_name(run.source),
        method,
        tuple(nodes.values()),
        tuple(Edge(parent, child, round(weight, 3)) for (parent, child), weight in edges),
        tuple(nodes[number] for number in sorted(graph.sources)),
        tuple(link_of(span, masker) for span in graph.unsupported),
        tuple(map(masker.mask, warnings)),
    )


def _node(reached: Reached, masker: Masker) -> Node:
    first, *others = quotes_of(reached) if reached.depth else reached.spans
    also = tuple(masker.mask(span.step.text, span.start, span.end) for span in others)
    return Node(*astuple(link_of(first, masker)), reached.depth, also)  # type: ignore[call-arg]


def quotes_of(reached: Reached) -> list[Span]:
    """Its spans, the weightiest first, with neighbours joined."""
    joined: list[tuple[int, int, float]] = []
    for span, weight in sorted(reached.spans.items(), key=lambda item: item[0].start):
        start, end, before = joined[-1] if joined else (0, -_GAP, 0)
        if span.start < end or (span.start - end < _GAP and span.end - start < _LONGEST_QUOTE):
            joined[-1] = start, max(end, span.end), before + weight
        else:
            joined.append((span.start, span.end, weight))
    joined.sort(key=lambda quote: -quote[2])
    return [Span(reached.step, start, min(end, start + _LONGEST_QUOTE)) for start, end, _ in joined]
