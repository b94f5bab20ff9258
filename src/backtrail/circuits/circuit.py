"""A circuit, as it is saved. Reading one needs no model."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from backtrail.circuits.identity import Identity
from backtrail.circuits.tasks.task import Task, faults_of
from backtrail.errors import UsageError
from backtrail.files import PathLike, read_versioned, write_file, writing_to

Head = tuple[int, int]
Component = tuple[int, int | None]
"""A layer and one of its heads, or None for its MLP."""

VERSION = 1
_ABLE = 0.75


class Ability(Struct, frozen=True):
    """Whether a model can do a task."""

    prompts: int
    right: int
    clean: float
    """The mean metric."""
    counterfactual: float

    @property
    def is_able(self) -> bool:
        return self.right >= _ABLE * self.prompts and self.clean > self.counterfactual

    def __str__(self) -> str:
        return (
            f"{self.right} of {self.prompts} answers are right; the logit difference is "
            f"{self.clean:z.2f}, and {self.counterfactual:z.2f} on the counterfactuals"
        )


class Effect(Struct, frozen=True, kw_only=True):
    """The share of the gap that is lost when a component takes its counterfactual value."""

    layer: int
    head: int | None
    gradient: float
    """An estimate of the total."""
    total: float
    direct: float
    indirect: float


class Member(Effect, frozen=True, kw_only=True):
    strength: float
    """How much passes through it, for the answer or against."""
    necessity: float
    """What the circuit alone loses without it, on the unseen prompts."""


class Edge(Struct, frozen=True):
    sender: Head
    receiver: Head | None
    """None for the logits."""
    via: str
    effect: float


class Measures(Struct, frozen=True):
    """Of a subgraph, on the unseen prompts."""

    faithfulness: float
    completeness: float
    minimality: float


class Example(Struct, frozen=True):
    """A token on which a feature fires, between the text around it."""

    run: str
    step: int
    activation: float
    before: str
    token: str
    after: str


class Feature(Struct, frozen=True):
    number: int
    effect: float
    examples: tuple[Example, ...]


class DictionaryLink(Struct, frozen=True):
    path: str
    """From the circuit's folder, in a file."""
    hash: str
    layer: int


class Circuit(Struct, frozen=True, kw_only=True):
    version: int
    model: Identity
    task: Task
    task_hash: str
    tools_hash: str
    dictionary: DictionaryLink | None
    seed: int
    prompts: tuple[int, int]
    """The pairs that were searched, and the unseen ones."""
    ability: Ability
    """On the unseen prompts."""
    members: tuple[Member, ...]
    """Strongest first."""
    edges: tuple[Edge, ...]
    measures: Measures
    random: tuple[Measures, ...]
    """Those of random subgraphs with as many heads."""
    screen: tuple[tuple[float, ...], ...]
    """By layer: the screen's estimate for each head, and last for the MLP."""
    features: tuple[Feature, ...]

    @property
    def heads(self) -> list[Head]:
        return [(it.layer, it.head) for it in self.members if it.head is not None]

    @property
    def faithfulness(self) -> float:
        return self.measures.faithfulness

    def save(self, path: PathLike) -> None:
        stored = self.as_stored_in(path)
        with writing_to(path):
            write_file(path, msgspec.json.format(msgspec.json.encode(stored), indent=1) + b"\n")

    def as_stored_in(self, path: PathLike) -> "Circuit":
        return self._with_link(lambda it: os.path.relpath(it, Path(path).absolute().parent))

    def as_read_from(self, path: PathLike) -> "Circuit":
        return self._with_link(lambda it: os.path.normpath(Path(path).absolute().parent / it))

    def _with_link(self, moved: Callable[[str], str]) -> "Circuit":
        link = self.dictionary and replace(self.dictionary, path=moved(self.dictionary.path))
        return replace(self, dictionary=link)


def load(path: PathLike) -> Circuit:
    circuit = read_versioned(Path(path), Circuit, VERSION, "circuit", "a circuit")
    if fault := next(_faults(circuit), None):
        raise UsageError(f"{path}: not a circuit: {fault}")
    return circuit.as_read_from(path)


def _faults(circuit: Circuit) -> Iterator[str]:
    model, heads, widths = circuit.model, circuit.heads, {len(row) for row in circuit.screen}
    if not heads or len(heads) != len(circuit.members):
        yield "its members must be one head or more"
    inside = all(0 <= at < model.layers and 0 <= it < model.heads for at, it in heads)
    if not inside or (len(circuit.screen), widths) != (model.layers, {model.heads + 1}):
        yield "its heads do not fit its model"
    for sender, receiver in ((it.sender, it.receiver) for it in circuit.edges):
        if {sender, receiver} - {*heads, None} or (receiver and receiver[0] <= sender[0]):
            yield f"the path from {name_of(sender)} does not lead from a member to a later one"
    if circuit.features and not circuit.dictionary:
        yield "it has features, but no dictionary"
    yield from faults_of(circuit.task)


def name_of(component: Component) -> str:
    layer, head = component
    return f"MLP {layer}" if head is None else f"{layer}.{head}"
