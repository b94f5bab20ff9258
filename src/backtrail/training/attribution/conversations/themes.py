"""A theme: all the wording of one subject, read from a TOML file.

Wording names a fact as `$fact`, or as `$it` in the fact's own sentences. `$other_fact` is an
unrelated value of the same form, and `$number`, `$past`, `$future` and `$name` are filler.
The gold is complete only if no wording states a fact in any other way.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from string import Template

from backtrail.files import read_toml

REQUEST = "request"
"""The fact in which the user asks for the theme's action."""
RECEIPT = "receipt"
"""The fact in which a result says that the action is done."""


def slots(*templates: str) -> list[str]:
    return [name for text in templates for name in Template(text).get_identifiers()]


@dataclass(frozen=True)
class Fact:
    """Something that a step can supply and a later one can use."""

    says: Sequence[str] = ()
    """The agent's ways to state it, a sentence each, from the closest wording to the freest."""
    ask: str = ""
    """A question that it answers, which lets it be a target."""
    draw: str = ""
    """The form of its value (see `Values.draw`); empty when it is only words."""
    system: str = ""
    """The line of the system prompt that supplies it."""
    user: str = ""
    """The user's words that supply it."""
    status: Sequence[str] = ()
    """A result's words that supply it, then the words for another entity."""
    uses: Sequence[str] = ()
    """The facts that the agent concludes or computes it from."""
    sign: int = 0
    """For a computed figure, whether the second of `uses` is added (1) or subtracted (-1)."""

    @property
    def worded(self) -> bool:
        return not self.draw and not self.sign


@dataclass(frozen=True)
class Exchange:
    """A call and its result."""

    tool: str
    args: Mapping[str, str]
    result: str
    noun: str = ""
    """For a look-up, what its first argument identifies."""
    ask: str = ""
    """For an errand, the user's question."""
    reply: str = ""
    """For an errand, the agent's answer."""

    @property
    def inputs(self) -> list[str]:
        return slots(*self.args.values())


@dataclass(frozen=True)
class Theme:
    name: str
    role: str
    rules: Sequence[str]
    """Rules that no target depends on."""
    talk: Mapping[str, Sequence[str]]
    """Phrases that carry no fact, by purpose."""
    facts: Mapping[str, Fact]
    lookups: Sequence[Exchange]
    """A chain: each result holds the first argument of the next."""
    action: Exchange
    echo: Exchange
    """A search for `$id` that finds nothing new."""
    errands: Sequence[Exchange]
    invented: Sequence[Sequence[str]]
    """Pairs of a question and an answer that nothing in the theme supports."""

    def outputs(self, exchange: Exchange) -> list[str]:
        """The facts that an exchange's result adds to its arguments."""
        names = slots(exchange.result)
        return [name for name in names if name in self.facts and name not in exchange.inputs]


def load_themes(folder: Path) -> list[Theme]:
    return [_load(path) for path in sorted(folder.glob("*.toml"))]


def _load(path: Path) -> Theme:
    data = read_toml(path, "theme")
    data["facts"] = {name: Fact(**fact) for name, fact in data["facts"].items()}
    for key in ("lookups", "errands"):
        data[key] = [Exchange(**exchange) for exchange in data[key]]
    for key in ("action", "echo"):
        data[key] = Exchange(**data[key])
    return Theme(name=path.stem, **data)
