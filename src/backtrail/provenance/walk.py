"""The recursive walk: from a claim back to the user, the operator and the tools."""

from dataclasses import dataclass, field
from heapq import heappop, heappush
from itertools import count
from typing import NamedTuple

from backtrail.errors import UsageError
from backtrail.provenance.attribution import Attribution, Support
from backtrail.provenance.claims import claims_in, is_assertion, is_prose
from backtrail.provenance.grounding import Grounding
from backtrail.provenance.structure import Structure
from backtrail.trajectory import Span, Step, Trajectory

DEPTH = 16
CLAIMS = 20


class Limits(NamedTuple):
    """None leaves the choice to the method."""

    top_k: int | None = None
    depth: int = DEPTH
    prune: float | None = None
    claims: int = CLAIMS
    """How many are traced besides the target's own, on the strongest paths first."""

    def check(self) -> None:
        for name, most in (
            ("top-k", self.top_k),
            ("the depth", self.depth),
            ("claims", self.claims),
        ):
            if most is not None and most < 1:
                raise UsageError(f"{name} must be at least 1, not {most}")
        if self.prune is not None and not 0 <= self.prune <= 1:
            raise UsageError(f"pruning must be from 0 to 1, not {self.prune}")


class Hop(NamedTuple):
    """Where one claim came from."""

    supports: list[Support]
    unsupported: list[Span]
    """The claim, or the values in it, that nothing earlier supplies."""


@dataclass
class Reached:
    step: Step
    depth: int
    spans: dict[Span, float] = field(default_factory=dict)
    """Each stretch that matters, with the weight of the strongest edge to it."""
    is_source: bool = False


@dataclass
class Graph:
    nodes: dict[int, Reached]
    """By step number, the target first."""
    edges: dict[tuple[int, int], float] = field(default_factory=dict)
    """The weight of each (parent, child)."""
    unsupported: list[Span] = field(default_factory=list)
    cut_short: set[str] = field(default_factory=set)
    """The limits at which the walk stopped with more to follow."""

    @property
    def sources(self) -> set[int]:
        return {number for number, node in self.nodes.items() if node.is_source}


class Walker:
    """Unlike Tokengeist, it goes on from the sentence that was used, not from its whole turn."""

    def __init__(self, run: Trajectory, method: Attribution, grounding: Grounding) -> None:
        self.method = method
        self._grounding = grounding
        self._structure = Structure(run)
        self._supports: dict[Span, list[Support]] = {}

    def walk(self, target: Span, limits: Limits = Limits()) -> Graph:  # noqa: B008
        graph = Graph({target.step.number: Reached(target.step, 0, {target: 1.0})})
        order, seen, spent = count(), set(), 0
        pending = [(-1.0, next(order), target, 0)]  # The strongest path first.
        while pending:
            priority, _, span, depth = heappop(pending)
            if span in seen:
                continue
            seen.add(span)
            claims = self.claims(span)
            spent += len(claims) if depth and span.step.kind != "result" else 0
            if claims and (depth == limits.depth or spent > limits.claims):
                graph.cut_short.add("depth" if depth == limits.depth else "claims")
                continue
            for claim in claims:
                hop = self.hop(claim, limits)
                graph.unsupported += (it for it in hop.unsupported if it not in graph.unsupported)
                for support in hop.supports:
                    if (strength := -priority * support.weight) >= self.method.floor:
                        self._add(graph, claim, support, depth + 1)
                        heappush(pending, (-strength, next(order), support.span, depth + 1))
        return graph

    def claims(self, span: Span) -> list[Span]:
        if span.step.kind in ("user", "system"):
            return []
        return [span] if span.step.kind == "result" else claims_in(span)

    def hop(self, claim: Span, limits: Limits = Limits()) -> Hop:  # noqa: B008
        if parent := self._structure.parent(claim):
            return Hop([Support(parent, 1.0)], [])
        if claim.step.kind == "result":
            return Hop([], [])
        found = self._strongest(claim, limits)
        invented, entirely = self._grounding.invented_in(claim, [span for span, _ in found])
        if not is_prose(claim.step) or (found and not entirely):
            return Hop(found, invented)
        return Hop([], [claim] if is_assertion(claim) else invented)

    def _strongest(self, claim: Span, limits: Limits) -> list[Support]:
        top_k = limits.top_k or self.method.top_k
        prune = self.method.prune if limits.prune is None else limits.prune
        if claim not in self._supports:
            self._supports[claim] = sorted(self.method.supports(claim), key=lambda it: -it.weight)
        found = self._supports[claim]
        steps = list(dict.fromkeys(support.span.step.number for support in found))[:top_k]
        return [
            support
            for support in found
            if support.span.step.number in steps and support.weight >= prune * found[0].weight
        ]

    def _add(self, graph: Graph, claim: Span, support: Support, depth: int) -> None:
        span, weight = support
        step = span.step
        node = graph.nodes.setdefault(step.number, Reached(step, depth))
        node.depth = min(node.depth, depth)
        node.spans[span] = max(weight, node.spans.get(span, 0))
        node.is_source |= self.supplies(span, claim)
        edge = step.number, claim.step.number
        graph.edges[edge] = max(weight, graph.edges.get(edge, 0))

    def supplies(self, span: Span, claim: Span) -> bool:
        """Whether `span` is an origin of the claim, and does not only pass something on."""
        if span.step.kind != "result":
            return span.step.kind in ("user", "system")
        return not (self._structure.is_relay(span.step) or self._grounding.echoes(span, claim))
