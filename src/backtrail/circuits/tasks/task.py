"""A task as text, which suits any model."""

import re
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from random import Random
from typing import Any

import msgspec
from msgspec import Struct

from backtrail.circuits.identity import hash_of
from backtrail.errors import UsageError
from backtrail.files import (
    PathLike,
    check_version,
    read_text,
    read_toml,
    write_json,
    writing_to,
)

DATA = Path(__file__).with_name("data")
BUILT_IN = sorted(it.stem for it in DATA.glob("*.toml"))
VERSION = 1
_SLOT = re.compile(r"\{(\w+)(?::(\d))?\}")


class Pair(Struct, frozen=True, forbid_unknown_fields=True):
    """The metric is the logit of `answer` less that of `foil`, at the first token that differs."""

    clean: str
    counterfactual: str
    answer: str
    foil: str


class Task(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    version: int
    name: str
    about: str = ""
    opening: str = ""
    """Before each prompt. `{tools}` stands for a list of them."""
    closing: str = ""
    tools: dict[str, Any] = {}
    """Each with its description or schema."""
    choices: tuple[str, ...] = ()
    """Further answers that the right one must beat."""
    flips: bool = True
    """Whether the foil is the right answer to the counterfactual."""
    stretch: bool = False
    """Whether to cut or repeat the part of a counterfactual that differs, to align it."""
    pairs: tuple[Pair, ...] = ()
    examples: dict[str, tuple[str, ...]] = {}
    """Prompts by their answers. Any two with different answers make a pair."""
    slots: dict[str, tuple[str, ...]] = {}
    """Values for `{name}`. In one pair, `{name}`, `{name:1}` and so on all differ."""

    @property
    def hash(self) -> str:
        return hash_of(self)

    @property
    def tools_hash(self) -> str:
        return hash_of(self.tools)

    @property
    def start(self) -> str:
        """The opening, with its tools."""
        listed = "\n".join(f"- {name}: {about}" for name, about in self.tools.items())
        return self.opening.replace("{tools}", listed)

    def drawn(self, half: int, random: Random) -> Iterator[Pair]:
        """Whole prompts, without end. The two halves share no template, if there are several."""
        opening, pairs = self.start, _half(self.pairs, half)
        examples = {answer: _half(texts, half) for answer, texts in self.examples.items()}
        for turn in count():
            if pairs:
                pair = pairs[turn % len(pairs)]
            else:
                answer, foil = random.sample(list(examples), 2)
                texts = random.choice(examples[answer]), random.choice(examples[foil])
                pair = Pair(*texts, answer, foil)
            clean, other, answer, foil = self._filled(pair, random)
            yield Pair(opening + clean + self.closing, opening + other + self.closing, answer, foil)

    def _filled(self, pair: Pair, random: Random) -> list[str]:
        values = {name: random.sample(each, len(each)) for name, each in self.slots.items()}

        def value(slot: re.Match[str]) -> str:
            return values[slot[1]][int(slot[2] or 0)] if slot[1] in values else slot[0]

        return [_SLOT.sub(value, it) for it in msgspec.structs.astuple(pair)]

    def save(self, path: PathLike) -> None:
        with writing_to(path):
            write_json(path, self)


TaskSource = Task | PathLike


def load_task(source: TaskSource) -> Task:
    """A built-in one by its name, or a file in JSON or TOML."""
    if isinstance(source, Task):
        return source
    path = DATA / f"{source}.toml" if source in BUILT_IN else Path(source)
    if not path.exists():
        raise UsageError(f"{source}: a task is {', '.join(BUILT_IN)}, or a file that exists")
    try:
        if path.suffix.lower() == ".toml":
            fields = read_toml(path, "task")
        else:
            fields = msgspec.json.decode(read_text(path, "task"), type=dict)
        check_version(path, fields.get("version"), VERSION)
        task = msgspec.convert({"version": VERSION, "name": path.stem} | fields, Task)
    except (msgspec.DecodeError, RecursionError) as error:
        raise UsageError(f"{path}: not a task: {error}") from None
    if fault := next(faults_of(task), None):
        raise UsageError(f"{path}: {fault}")
    return task


def faults_of(task: Task) -> Iterator[str]:
    if bool(task.pairs) == bool(task.examples):
        yield "a task has either pairs or examples"
    if task.examples and (len(task.examples) < 2 or not all(task.examples.values())):
        yield "give examples for each of two answers or more"
    texts = [text for it in task.pairs for text in msgspec.structs.astuple(it)]
    texts += [text for answer, each in task.examples.items() for text in (answer, *each)]
    for slot in (it for text in texts for it in _SLOT.finditer(text) if it[1] in task.slots):
        if int(slot[2] or 0) >= len(task.slots[slot[1]]):
            yield f"the slot {slot[1]} has too few values for {slot[0]}: they count from 0"


def _half(templates: tuple[Any, ...], half: int) -> tuple[Any, ...]:
    return templates[half::2] or templates
