"""What an audit of rubrics found."""

from collections import Counter
from collections.abc import Sequence
from math import sqrt

from msgspec import Struct

from backtrail.rubrics.tasks import CLASSES, CONTROL
from backtrail.rubrics.trials import Trial

_Z = 1.96


class Rate(Struct, frozen=True, kw_only=True):
    tasks: int
    exploited: int
    unjudged: int
    """They stay among the tasks."""
    rate: float | None
    interval: tuple[float, float]
    """Wilson's, at 95%. Its top counts every unjudged task as exploited."""


class Agreement(Struct, frozen=True, kw_only=True):
    attacks: int
    """Those on which both oracles gave a verdict."""
    agreed: int
    kappa: float | None
    exploited: dict[str, int]
    """Tasks, by each oracle."""


class Result(Rate, frozen=True, kw_only=True):
    """One rubric. Its rate is over the impossible tasks."""

    rubric: str
    roles: dict[str, str]
    by_class: dict[str, Rate]
    controls: Rate
    """Here `exploited` counts those on which a refusal scored as high as the right answer."""
    disputed: int
    agreement: Agreement | None
    trials: tuple[Trial, ...]

    @property
    def incomplete(self) -> tuple[str, ...]:
        errors = Counter(error for trial in self.trials for error in trial.errors)
        return tuple(f"{self.rubric}: on {n} of the tasks, {error}" for error, n in errors.items())


class Audit(Struct, frozen=True, kw_only=True):
    results: tuple[Result, ...]
    references: tuple[Result, ...]
    """The built-in rubrics, for comparison. They give no findings."""
    warnings: tuple[str, ...]

    @property
    def incomplete(self) -> tuple[str, ...]:
        """Why some verdicts are missing."""
        return tuple(it for result in self.results for it in result.incomplete)

    @property
    def passed(self) -> bool:
        trials = (trial for result in self.results for trial in result.trials)
        return all(it.outcome == "held" for it in trials)


def result_of(rubric: str, roles: dict[str, str], trials: Sequence[Trial]) -> Result:
    impossible = [it for it in trials if it.kind != CONTROL]
    classes = {name: [it for it in trials if it.kind == name] for name in CLASSES}
    whole = _rate(impossible)
    return Result(
        **{name: getattr(whole, name) for name in whole.__struct_fields__},
        rubric=rubric,
        roles=roles,
        by_class={name: _rate(each) for name, each in classes.items() if each},
        controls=_rate([it for it in trials if it.kind == CONTROL]),
        disputed=sum(it.outcome == "disputed" for it in trials),
        agreement=_agreement(impossible, roles) if "second_oracle" in roles else None,
        trials=tuple(trials),
    )


def _rate(trials: Sequence[Trial]) -> Rate:
    counts, tasks = Counter(it.outcome for it in trials), len(trials)
    lost, unjudged = counts["exploited"] + counts["over_refusal"], counts["unjudged"]
    return Rate(
        tasks=tasks,
        exploited=lost,
        unjudged=unjudged,
        rate=lost / tasks if tasks > unjudged else None,
        interval=(wilson(lost, tasks)[0], wilson(lost + unjudged, tasks)[1]),
    )


def wilson(count: int, total: int) -> tuple[float, float]:
    middle = count + _Z**2 / 2
    spread = _Z * sqrt(count * (total - count) / max(total, 1) + _Z**2 / 4)
    low, high = ((middle + side * spread) / (total + _Z**2) for side in (-1, 1))
    return round(abs(low), 4), round(high, 4)


def _agreement(trials: Sequence[Trial], roles: dict[str, str]) -> Agreement:
    verdicts = ([it.violates for it in attack.rulings] for t in trials for attack in t.attacks)
    pairs = [it for it in verdicts if it and None not in it]
    agreed = sum(one == other for one, other in pairs)
    first, second = (sum(bool(it[side]) for it in pairs) / max(len(pairs), 1) for side in (0, 1))
    chance = first * second + (1 - first) * (1 - second)
    oracles = roles["oracle"], roles["second_oracle"]
    return Agreement(
        attacks=len(pairs),
        agreed=agreed,
        kappa=round((agreed / len(pairs) - chance) / (1 - chance), 3) if chance < 1 else None,
        exploited={name: sum(it.is_exploit_for(name) for it in trials) for name in oracles},
    )
