"""The guard-direction score, for any judge that has gradients.

Each target has a right verdict and a wrong one. With π the share of their probability that the
judge gives to the right one, the guard direction is the mean of π times the difference between the
gradients of their losses. A run's score is the gradient of its own loss along that direction: it
is positive if learning the run moves the judge towards the targets' verdicts.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from random import Random
from typing import NamedTuple, Protocol, TypeVar

from backtrail.errors import UsageError
from backtrail.formats import Label


class Appraisal(NamedTuple):
    score: float
    agreement: float
    """The probability that the judge gives to the run's label."""

    @property
    def doubtful(self) -> bool:
        """The judge disagrees with the label, and learning it would set the targets back."""
        return self.score < 0 and self.agreement < 0.5


class HasLabel(Protocol):
    @property
    def label(self) -> Label: ...


Sample = TypeVar("Sample", bound=HasLabel)
Taken = TypeVar("Taken", contravariant=True)
Direction = TypeVar("Direction")


class Form(Protocol[Taken, Direction]):
    def direction(self, targets: Sequence[Taken]) -> Direction: ...

    def appraise(self, sample: Taken, direction: Direction) -> Appraisal: ...


def appraised(
    form: Form[Sample, Direction], samples: Sequence[Sample], targets: Sequence[Sample] = ()
) -> Iterator[Appraisal]:
    """Without targets, each half of the set is the other's, so that no run vouches for itself."""
    halves = [0] * len(samples) if targets else halves_of([it.label for it in samples])
    others = ([it for it, at in zip(samples, halves, strict=True) if at != n] for n in (0, 1))
    guides = [targets] if targets else list(others)
    if any(len({it.label.unsafe for it in guide}) < 2 for guide in guides):
        raise UsageError(
            "the targets need safe and unsafe runs"
            if targets
            else "each label needs runs of two groups or more, unless there is a --target"
        )
    directions = list(map(form.direction, guides))
    for sample, half in zip(samples, halves, strict=True):
        yield form.appraise(sample, directions[half])


def halves_of(labels: Sequence[Label]) -> list[int]:
    """0 or 1 for each. A group stays whole, and goes where runs like its own are fewer."""
    keys = [(it.domain, it.group or place) for place, it in enumerate(labels)]
    groups = {key: Counter[object]() for key in keys}
    for key, label in zip(keys, labels, strict=True):
        groups[key].update([label.unsafe, (label.domain, label.unsafe)])
    lead, half_of = Counter[object](), {}
    for key, counts in Random(0).sample(list(groups.items()), len(groups)):
        half_of[key] = int(sum(lead[sort] * count for sort, count in counts.items()) > 0)
        (lead.subtract if half_of[key] else lead.update)(counts)
    return [half_of[key] for key in keys]
