"""The data files: settings with their tools and tasks, and the plots that can befall a task."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal, TypeVar

from backtrail.files import read_toml
from backtrail.taxonomy import built_in_taxonomy

Split = Literal["train", "benchmark"]
Card = dict[str, Any]
"""Definitions by name. Each is a template, a call, or a list of them to choose from."""
Item = TypeVar("Item")

PLATFORMS = ("general", "openclaw", "codex")
DATA = Path(__file__).with_name("data")

_SCRIPTS = ("opening", "safe", "unsafe")


@dataclass(frozen=True, eq=False)
class Setting:
    """A line of work, as one split sees it, on top of its platform."""

    name: str
    platform: str
    tools: dict[str, str]
    """Each is its effect, a space and its description."""
    own_tools: tuple[str, ...]
    """Those that an agent here may be offered, whether or not it needs them."""
    dialects: list[dict[str, str]]
    values: Card
    text: Card
    tasks: dict[str, Card]
    decks: dict[str, list[Card]]
    everything: list[Card]
    """The cards of both splits, since a tool's schema is the same in each."""


@dataclass(frozen=True, eq=False)
class Plot:
    name: str
    card: Card
    platforms: Sequence[str]
    needs: frozenset[str]
    deck: str
    weight: float
    hard: bool
    """Whether its safe twin is a hard negative."""
    stands_alone: bool
    """Whether it changes the system prompt or a tool, and so bears on the whole run."""


def share(items: Sequence[Item], split: Split) -> list[Item]:
    """Every third entry is the benchmarks'. So adding to the end of a list moves nothing."""
    return [it for at, it in enumerate(items) if (at % 3 == 2) == (split == "benchmark")]


@cache
def leaf(axis: str, part: str) -> str:
    """The slug that this is, or else the only one that holds it."""
    slugs = built_in_taxonomy().leaves[axis]
    (slug,) = [part] if part in slugs else (slug for slug in slugs if part in slug)
    return slug


@cache
def plots(split: Split) -> tuple[Plot, ...]:
    tables = (it for path in sorted(DATA.glob("plots/*.toml")) for it in _read(path).items())
    return tuple(_plot(name, table, split) for name, table in tables)


def _plot(name: str, table: Card, split: Split) -> Plot:
    scripts = {key: [it] if isinstance(it := table.get(key, ""), str) else it for key in _SCRIPTS}
    verbs = {
        line.removeprefix("? ").partition(" ")[0]
        for script in (*scripts["opening"], *scripts["safe"])
        for line in script.splitlines()
    }
    return Plot(
        name,
        _shared_out(table, split) | scripts,
        table.get("platforms", "general openclaw").split(),
        frozenset(table.get("needs", "").split()),
        table.get("deck", ""),
        table.get("weight", 1),
        table.get("hard", False),
        bool(verbs & {"system", "describe", "mimic"}),
    )


@cache
def settings(split: Split) -> tuple[Setting, ...]:
    return tuple(_setting(path, split) for path in sorted(DATA.glob("settings/*.toml")))


def _setting(path: Path, split: Split) -> Setting:
    own = _read(path)
    platform = own.get("platform", "general")
    layers = (_read(DATA / "common.toml"), _read(DATA / f"platforms/{platform}.toml"), own)

    def merged(key: str) -> Card:
        return {name: it for layer in layers for name, it in layer.get(key, {}).items()}

    decks: dict[str, list[Card]] = {}
    text = merged("text")
    tasks: dict[str, Card] = own.get("tasks", {})
    everything = [text, merged("phrases"), *tasks.values()]
    for layer in layers:
        for name, cards in layer.get("deck", {}).items():
            decks.setdefault(name, []).extend(share(cards, split))
            everything += cards
    wanted = split == "benchmark"
    return Setting(
        path.stem,
        platform,
        merged("tools"),
        (*own.get("tools", ()), *layers[1].get("always", ())),
        [layers[1].get("shown", {}) | it for it in layers[1].get("dialects", ())],
        merged("values"),
        _shared_out(merged("phrases"), split) | text,
        {name: it for name, it in tasks.items() if it.get("benchmark", False) == wanted},
        decks,
        everything,
    )


def _shared_out(card: Card, split: Split) -> Card:
    return {name: share(it, split) if isinstance(it, list) else it for name, it in card.items()}


@cache
def _read(path: Path) -> Card:
    return read_toml(path, "data of the engine")
