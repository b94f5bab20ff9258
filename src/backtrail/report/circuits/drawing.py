"""Where the marks of the heat map and of the subgraph go."""

from collections.abc import Iterator
from math import sqrt
from statistics import fmean
from typing import NamedTuple

from backtrail.circuits.circuit import Circuit, Component, Head, name_of
from backtrail.report.circuits import wording

_STEP_ACROSS, _STEP_UP, _MARGIN = 58, 44, 30


class Cell(NamedTuple):
    layer: int
    column: int
    tone: str
    depth: float
    is_member: bool
    title: str


class Node(NamedTuple):
    x: float
    y: float
    name: str
    tone: str
    depth: float
    title: str


class Line(NamedTuple):
    path: str
    via: str
    tone: str
    width: float
    title: str


class Graph(NamedTuple):
    width: float
    height: float
    nodes: list[Node]
    lines: list[Line]
    apart: list[str]
    """The heads with no path that is worth drawing."""


def cells_of(circuit: Circuit) -> Iterator[Cell]:
    """Heads set the scale, since a single MLP can outweigh them all."""
    heads, count = set(circuit.heads), circuit.model.heads
    largest = max(abs(it) for row in circuit.screen for it in row[:-1]) or 1
    for layer, row in enumerate(circuit.screen):
        for column, value in enumerate(row):
            component: Component = layer, (column if column < count else None)
            title = f"{name_of(component)}: {wording.share(value)}"
            yield Cell(
                layer, column, _tone(value), _depth(value, largest), component in heads, title
            )


def graph_of(circuit: Circuit) -> Graph:
    """Layers rise towards the logits. Each head stands near those that it sends to."""
    joined = {it for edge in circuit.edges for it in (edge.sender, edge.receiver) if it}
    layers = sorted({layer for layer, _ in joined}, reverse=True)
    rows = [[it for it in circuit.heads if it in joined and it[0] == layer] for layer in layers]
    width = max(max(map(len, rows), default=0) + 2, 9) * _STEP_ACROSS
    places: dict[Head | None, tuple[float, float]] = {None: (width / 2, _MARGIN)}
    for level, row in enumerate(rows, 1):
        wanted = {
            head: fmean(
                [places[it.receiver][0] for it in circuit.edges if it.sender == head] or [width / 2]
            )
            for head in row
        }
        # Rows lean to each side in turn, so that a path seldom runs through another head.
        lean = (level % 3 - 1) * _STEP_ACROSS * 0.6
        for place, head in enumerate(sorted(row, key=wanted.__getitem__), 1):
            places[head] = width * place / (len(row) + 1) + lean, _MARGIN + 20 + level * _STEP_UP
    strongest = max(it.strength for it in circuit.members) or 1
    nodes = [
        Node(
            *places[head],
            name_of(head),
            _tone(it.necessity),
            _depth(it.strength, strongest),
            f"strength {wording.share(it.strength)}",
        )
        for head, it in zip(circuit.heads, circuit.members, strict=True)
        if head in joined
    ]
    lines = [
        Line(
            _curve(places[it.sender], places[it.receiver]),
            it.via,
            _tone(it.effect),
            round(0.4 + 5 * sqrt(min(abs(it.effect), 1)), 2),
            f"{wording.path_of(it)}: {wording.share(it.effect)}",
        )
        for it in circuit.edges[::-1]
    ]
    top = Node(*places[None], "logits", "end", 0, "the answer")
    apart = [name_of(it) for it in circuit.heads if it not in joined]
    return Graph(width, 2 * _MARGIN + 20 + len(rows) * _STEP_UP, [top, *nodes], lines, apart)


def _curve(start: tuple[float, float], end: tuple[float, float]) -> str:
    (x, y), (to_x, to_y) = start, end
    middle = (y + to_y) / 2
    points = x, y - 10, x, middle, to_x, middle, to_x, to_y + 10
    return "M{} {} C{} {} {} {} {} {}".format(*map(round, points))


def _tone(value: float) -> str:
    return "for" if value >= 0 else "against"


def _depth(value: float, largest: float) -> float:
    return round(min(sqrt(abs(value) / largest), 1), 2)
