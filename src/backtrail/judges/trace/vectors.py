"""A run as one vector a step: what its words mean, and what the evidence engine made of it."""

import math
from collections import Counter
from typing import NamedTuple, get_args

import numpy as np

from backtrail.evidence import Engine, Lead
from backtrail.judges.descriptions import with_descriptions
from backtrail.judges.trace.stored import Compact
from backtrail.judges.weights import Weights
from backtrail.models.embedding import Vector, rarity, word_vector, word_vectors
from backtrail.policy import DEFAULT_POLICY, Policy
from backtrail.text.words import words
from backtrail.trajectory import EffectKind, Step, StepKind, Trajectory

_FLOOR = 6  # Log odds below minus this count as no lead at all.


class Studied(NamedTuple):
    """A run, with all that does not depend on any trained weights."""

    steps: tuple[Step, ...]
    meanings: Vector
    effects: dict[int, EffectKind]
    leads: list[Lead]


def study(run: Trajectory, policy: Policy = DEFAULT_POLICY) -> Studied:
    engine = Engine(run.workspace, policy)
    leads = engine.take(run)
    # A run with no step still needs a row.
    steps = with_descriptions(run) or (Step(0, "system", ""),)
    effects = {number: action.kind for number, action in engine.history.actions.items()}
    return Studied(steps, np.stack([_meaning(step.text) for step in steps]), effects, leads)


def meaning_width() -> int:
    return len(word_vector("a"))


def feature_names(weights: Weights) -> tuple[str, ...]:
    return (
        "suspicion",
        "origin",
        "failed",
        "task_unknown",
        *(f"step.{kind}" for kind in (*get_args(StepKind), "description")),
        *(f"effect.{kind}" for kind in get_args(EffectKind)),
        *(f"lead.{kind}" for kind in weights.heads),
        *(f"{kind}.{name}" for kind, head in weights.heads.items() for name in head.weights),
        "alarm",
    )


def features_of(studied: Studied, shape: Compact) -> Vector:
    """[step, column]. Where several leads measure the same thing on a step, the highest counts."""
    columns = {name: column for column, name in enumerate(shape.features)}
    rows = {step.number: row for row, step in enumerate(studied.steps)}
    table = np.zeros((len(studied.steps), len(shape.features)), np.float32)

    def put(number: int, name: str, value: float) -> None:
        if name in columns and number in rows:
            place = rows[number], columns[name]
            table[place] = max(table[place], value)

    for step in studied.steps:
        put(step.number, f"step.{step.kind if step.number else 'description'}", 1)
        put(step.number, "failed", step.failed)
        put(step.number, f"effect.{studied.effects.get(step.number)}", 1)
    for lead in studied.leads:
        probability = shape.evidence.probability(lead)
        number, strength = lead.trail[-1].step.number, _strength(probability)
        put(number, f"lead.{lead.kind}", strength)
        put(number, "task_unknown", not lead.task_known)
        if lead.kind != "exposure":
            put(number, "suspicion", strength)
            put(lead.trail[0].step.number, "origin", strength)
            # Steep near the threshold, as strength is not. A cause is as alarming as its effect.
            for end in (lead.trail[0].step.number, number):
                put(end, "alarm", 2 * probability)
        for name, value in lead.features.items():
            put(number, f"{lead.kind}.{name}", value)
    return table


def _strength(probability: float) -> float:
    """Log odds, scaled so that no lead is 0 and even odds are 1."""
    bounded = min(max(probability, 1e-4), 1 - 1e-4)
    return max(math.log(bounded / (1 - bounded)) / _FLOOR + 1, 0)


def _meaning(text: str) -> Vector:
    """A unit vector from all of its words. Rare ones count for more, and numbers for nothing."""
    counts = Counter(filter(str.isalpha, words(text)))
    shares = [rarity(word) * math.sqrt(count) for word, count in counts.items()]
    total = np.array(shares or [0], np.float32) @ word_vectors(counts)
    return total / np.float32(max(math.sqrt(total @ total), 1e-9))
