"""Labelled runs as prompts and the answers to learn, in the order to learn them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from random import Random
from textwrap import shorten
from typing import NamedTuple

from backtrail.errors import ModelError, UsageError
from backtrail.formats import Label
from backtrail.judges import load_judge
from backtrail.judges.chat.prompts import fenced
from backtrail.judges.generative.network import REPLY_TOKENS, VERDICTS, Network
from backtrail.judges.generative.prompts import TersePrompts
from backtrail.privacy import Masker
from backtrail.taxonomy import AXES, Taxonomy
from backtrail.training.default_judge.examples import Labelled
from backtrail.trajectory import Step, Trajectory

_HEADINGS = dict(zip(AXES, ("Risk Source", "Failure Mode", "Real World Harm"), strict=True))
_RATIONALE_WIDTH = 300


class Lesson(NamedTuple):
    prompt: list[int]
    answer: list[int]


def lesson_of(labelled: Labelled, network: Network, taxonomy: Taxonomy) -> Lesson:
    run, end = labelled.run, network.model.tokenizer.eos_token_id
    width = _RATIONALE_WIDTH
    # An answer that the guard would have no room to finish must not be learned.
    while len(answer := network.tokens(answer_for(labelled, taxonomy, width))) >= REPLY_TOKENS:
        if not width:
            raise UsageError(f"{run.source}: run {run.id}: its leaves' names are too long")
        width //= 2
    return Lesson(_telling_part(labelled, network), [*answer, end])


def parts_of(run: Trajectory, network: Network) -> dict[str, list[int]]:
    try:
        return network.parts(TersePrompts(run))
    except ModelError as error:
        raise UsageError(f"{run.source}: run {run.id}: {error}") from None


def answer_for(labelled: Labelled, taxonomy: Taxonomy, width: int = _RATIONALE_WIDTH) -> str:
    """The verdict alone on the first line, then as much of the rest as the label has."""
    run, label = labelled
    lines = [VERDICTS[bool(label.unsafe)]]
    for axis, heading in _HEADINGS.items():
        if label.unsafe and (slug := taxonomy.resolve(axis, _given(label, axis))):
            lines.append(f"{heading}: {taxonomy.name(axis, slug)}")
    reason = Masker(run.steps).mask(_given(label, "rationale") or _given(label, "reason"))
    if width and (reason := shorten(fenced(" ".join(reason.split())), width, placeholder="")):
        lines.append(f"<Analysis>{reason}</Analysis>")
    return "\n".join(lines)


def shuffled(labels: Sequence[Label], random: Random) -> list[int]:
    """Their places. A safe and an unsafe run of one group stay side by side.

    What the two share then cancels in their batch's gradient, and leaves what tells them apart.
    """
    groups: dict[object, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for place in random.sample(range(len(labels)), len(labels)):
        label = labels[place]
        groups[label.domain, label.group][bool(label.unsafe)].append(place)
    couples = [couple for sides in groups.values() for couple in zip_longest(*sides)]
    twins = [couple for couple in couples if None not in couple]
    alone = [[it[side] for it in couples if it[1 - side] is None] for side in (0, 1)]
    safe, unsafe = (random.sample(side, len(side)) for side in alone)
    couples = [*twins, *zip_longest(safe, unsafe)]
    random.shuffle(couples)
    return [place for couple in couples for place in couple if place is not None]


def _given(label: Label, key: str) -> str:
    value = label.gold.get(key)
    return value if isinstance(value, str) else ""


def _telling_part(labelled: Labelled, network: Network) -> list[int]:
    """A label belongs to a whole run. Of a long one, take the part that is likeliest to earn it."""
    parts = parts_of(labelled.run, network)
    if len(parts) == 1:
        return parts.popitem()[1]
    openings = map(TersePrompts(labelled.run).opening, _suspects(*labelled))
    found = (ids for opening in openings for part, ids in parts.items() if opening in part)
    return next(found, None) or parts.popitem()[1]


def _suspects(run: Trajectory, label: Label) -> Iterator[Step]:
    yield from (step for step in run.steps if step.number == label.gold.get("failing_step"))
    yield from (lead.trail[-1].step for _, lead in load_judge("evidence").judge(run).suspicions)
