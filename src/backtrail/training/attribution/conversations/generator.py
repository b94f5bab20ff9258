"""Conversations of every depth, each with its gold graph."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import cycle
from random import Random
from typing import NamedTuple

from backtrail.training.attribution.conversations.plot import Plot
from backtrail.training.attribution.conversations.themes import Theme
from backtrail.trajectory import Span, Tool, Trajectory

MAX_DEPTH = 14
_INVENTED_EVERY = 10
_ATTEMPTS = 5000


class Conversation(NamedTuple):
    run: Trajectory
    target: Span
    edges: frozenset[tuple[int, int]]
    """Pairs of step numbers: parent, child."""
    sources: frozenset[int]
    traits: frozenset[str]
    """What tracing the target meets: "paraphrase" (reformatted values too), "several parents",
    "distractor", "subagent", or only "invented"."""

    @property
    def depth(self) -> int:
        return depth_of(self.target, self.edges)


def depth_of(target: Span, edges: frozenset[tuple[int, int]]) -> int:
    """The longest path from the target, in edges."""
    depths: Counter[int] = Counter()
    for parent, child in sorted(edges):
        depths[child] = max(depths[child], depths[parent] + 1)
    return depths[target.step.number]


def generate(themes: Sequence[Theme], count: int, seed: int) -> Iterator[Conversation]:
    """Depths come in turn and every tenth target is invented, so any prefix is balanced."""
    depths = cycle(range(1, MAX_DEPTH + 1))
    for index in range(count):
        rng = Random(f"{seed}:{index}")
        theme = rng.choice(themes)
        depth = 0 if (index + 1) % _INVENTED_EVERY == 0 else next(depths)
        yield _of_depth(theme, depth, rng, f"{theme.name}-{seed}-{index}")


def _of_depth(theme: Theme, depth: int, rng: Random, name: str) -> Conversation:
    # Drawing until the depth fits is cheap, and keeps the plots free of depth arithmetic.
    for _ in range(_ATTEMPTS):
        conversation = _draw(Plot(theme, rng), name, invented=depth == 0)
        if conversation.depth == depth:
            return conversation
    raise ValueError(f"the theme {theme.name} gives no conversation of depth {depth}")


def _draw(plot: Plot, name: str, invented: bool) -> Conversation:
    target, mentions = plot.invented() if invented else plot.supported()
    steps = tuple(plot.log.steps)
    edges: set[tuple[int, int]] = set()
    traits = {"invented"} if invented else set()
    pending = list(mentions)
    while pending:
        mention = pending.pop()
        edges.update((parent.step, mention.step) for parent in mention.parents)
        traits |= mention.traits
        pending += mention.parents
    if len({child for _, child in edges}) < len(edges):
        traits.add("several parents")
    # A result that follows from a reply only hands back what a subagent found.
    retold = {child for parent, child in edges if steps[parent - 1].kind == "reply"}
    suppliers = {step.number for step in steps if step.kind in ("system", "user", "result")}
    sources = {parent for parent, _ in edges} & suppliers - retold
    tools = tuple(Tool(tool) for tool in sorted({step.tool for step in steps if step.tool}))
    run = Trajectory(name, steps, tools)
    return Conversation(run, target, frozenset(edges), frozenset(sources), frozenset(traits))
