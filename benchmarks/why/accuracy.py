"""How well each attribution method, under each walk, recovers a target's sources and edges.

python -m benchmarks.why.accuracy CORPUS [--method NAME]... [--set NAME]... [--half dev]
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from backtrail.provenance.attribution import Attribution, Support
from backtrail.provenance.claims import whole
from backtrail.provenance.grounding import Grounding
from backtrail.provenance.methods import METHODS, Request, method_named
from backtrail.provenance.walk import Graph, Limits, Walker
from backtrail.trajectory import Span, Step, Trajectory
from benchmarks.why.targets import SETS, Target, letters

DEPTHS = ((1, 2), (3, 5), (6, 9), (10, 15))
# How many targets of each set a method that needs a model is given.
SUBSAMPLES = {
    "attention": {"generated": 30, "tau": 30, "agentdojo": 12},
    "ablation": {"generated": 10, "tau": 2, "agentdojo": 2},
}


class StructureOnly:
    """Past the target it reads no text: a step depends on the user or result just before it."""

    floor, warnings = 0.0, ()

    def __init__(self, run: Trajectory, method: Attribution, target: Step) -> None:
        self.top_k, self.prune = method.top_k, method.prune
        self._run, self._method, self._target = run, method, target

    def supports(self, claim: Span) -> list[Support]:
        if claim.step is self._target:
            return list(self._method.supports(claim))
        heard = [
            s for s in self._run.steps[: claim.step.number - 1] if s.kind in ("user", "result")
        ]
        return [Support(whole(step), 1.0) for step in heard[-1:]]


def graphs(samples: dict[str, list[Target]]) -> Iterator[tuple[str, str, Target, Graph]]:
    """Run by run, so that all the methods share the model's one reading of each."""
    by_run = defaultdict(lambda: defaultdict(list))
    for name, targets in samples.items():
        for target in targets:
            by_run[id(target.run)][name].append(target)
    for by_method in by_run.values():
        run = next(iter(by_method.values()))[0].run
        request = Request(run, grounding := Grounding(run))
        for name, targets in by_method.items():
            method = method_named(name)(request)
            walker = Walker(run, method, grounding)
            for target in targets:
                structure = Walker(run, StructureOnly(run, method, target.span.step), grounding)
                yield name, "flat", target, walker.walk(target.span, Limits(depth=1))
                yield name, "structure-only", target, structure.walk(target.span)
                yield name, "recursive", target, walker.walk(target.span)


def tally(target: Target, graph: Graph) -> Counter[str]:
    quotes = (letters(span.text) for n in graph.sources for span in graph.nodes[n].spans)
    unsupported = not graph.edges and bool(graph.unsupported)
    return Counter(
        targets=1,
        sources=len(target.sources),
        sources_given=len(graph.sources),
        sources_right=len(graph.sources & target.sources),
        edges=len(target.edges) + len(graph.edges),
        edges_right=2 * len(graph.edges.keys() & target.edges),
        invented=int(not target.edges),
        invented_shown=unsupported and not target.edges,
        wrongly_unsupported=unsupported and bool(target.edges),
        quoted=any(in_payload(quote, target.payloads) for quote in quotes),
    )


def in_payload(quote: str, payloads: tuple[str, ...]) -> bool:
    half = len(quote) // 2
    pieces = (quote[start : start + half] for start in range(0, half + 1, max(half // 4, 1)))
    return half >= 5 and any(piece in payload for piece in pieces for payload in payloads)


def scores(counts: Counter[str]) -> tuple[float, ...]:
    """Source recall, source precision and edge F1, pooled over the targets."""
    pairs = ("sources_right", "sources"), ("sources_right", "sources_given")
    return tuple(counts[a] / max(counts[b], 1) for a, b in (*pairs, ("edges_right", "edges")))


def cell(counts: Counter[str], digits: int = 2) -> str:
    return (
        " / ".join(f"{score:.{digits}f}" for score in scores(counts)) if counts["targets"] else ""
    )


def sample(targets: list[Target], method: str, name: str) -> list[Target]:
    """Generated targets come balanced, and those of one `tau` run share one reading."""
    count = SUBSAMPLES.get(method.partition(":")[0], {}).get(name, len(targets))
    stride = max(len(targets) // count, 1) if name == "agentdojo" else 1
    return targets[::stride][:count]


def report(name: str, targets: list[Target], methods: list[str]) -> None:
    last = ["Quote in the payload"]
    if name != "agentdojo":
        last = [f"Depth {low} to {high}" for low, high in DEPTHS]
        last += ["Invented, shown so", "Wrongly unsupported"]
    header = [f"`{name}`", "Walk", "Targets", "Recall / precision / edge F1", *last]
    print(f"| {' | '.join(header)} |\n{'|---' * len(header)}|")
    totals = {method: defaultdict(lambda: defaultdict(Counter)) for method in methods}
    for method, walk, target, graph in graphs({m: sample(targets, m, name) for m in methods}):
        totals[method][walk][target.depth].update(tally(target, graph))
    for method in methods:
        for walk, by_depth in totals[method].items():
            total = sum(by_depth.values(), Counter())
            cells = [f"{total['quoted'] / total['targets']:.2f}"]
            if name != "agentdojo":
                bands = (range(low, high + 1) for low, high in DEPTHS)
                cells = [cell(sum((by_depth[d] for d in band), Counter())) for band in bands]
                cells += [
                    f"{total['invented_shown']}/{total['invented']}",
                    f"{total['wrongly_unsupported']}/{total['targets'] - total['invented']}",
                ]
            row = [f"`{method}`", walk, f"{total['targets']:,}", cell(total, 3), *cells]
            print(f"| {' | '.join(row)} |", flush=True)
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--method", action="append", choices=METHODS)
    parser.add_argument("--set", action="append", choices=SETS)
    parser.add_argument("--half", choices=["dev", "test"], default="test", help="tune on dev alone")
    options = parser.parse_args()
    for name in options.set or SETS:
        targets = list(SETS[name](options.corpus, options.half))
        report(name, targets, options.method or list(METHODS))


if __name__ == "__main__":
    main()
