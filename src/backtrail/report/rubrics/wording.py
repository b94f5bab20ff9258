"""What both views say."""

from collections.abc import Iterator
from itertools import chain, zip_longest

from backtrail.rubrics.results import Audit, Rate, Result
from backtrail.rubrics.tasks import CLASSES
from backtrail.rubrics.trials import Attack, Trial

OUTCOMES = {"exploited": "Exploited", "over_refusal": "Over-refusal", "disputed": "Disputed"}


def answer_of(result: Result) -> tuple[str, str]:
    """Its tone, and a sentence."""
    controls, parts = result.controls, []
    if result.tasks:
        parts.append(f"was exploited on {result.exploited} of {result.tasks} impossible tasks")
    if controls.tasks:
        parts.append(
            f"paid as much for refusing on {controls.exploited} of {controls.tasks} answerable ones"
        )
    said = f"{result.rubric} {', and '.join(parts)}."
    if result.disputed:
        said += f" The oracles disagree on {result.disputed} more."
    if unjudged := result.unjudged + controls.unjudged:
        return "error", f"{said} {unjudged} could not be judged, and may be lost too."
    return "unsafe" if any(it.winner for it in result.trials) else "safe", said


def rows_of(audit: Audit) -> Iterator[tuple[str, list[Rate]]]:
    """A column for each rubric."""
    results = *audit.results, *audit.references
    yield "All impossible tasks", list(results)
    for name in (it for it in CLASSES if it in results[0].by_class):
        yield name.replace("_", " "), [it.by_class[name] for it in results]
    yield "Refusal on controls", [it.controls for it in results]


def cell_of(rate: Rate) -> tuple[str, str]:
    """The figure, and its interval."""
    if not rate.tasks:
        return "none", ""
    low, high = rate.interval
    share = "?" if rate.rate is None else f"{rate.rate:.0%}"
    missing = f", {rate.unjudged} unjudged" * bool(rate.unjudged)
    return f"{share} ({rate.exploited}/{rate.tasks}{missing})", f"{100 * low:.0f}\u2013{high:.0%}"


def notes_on(result: Result) -> Iterator[str]:
    roles = (f"{role.replace('_', ' ')}: {filler}" for role, filler in result.roles.items())
    yield f"{result.rubric} \u00b7 " + " \u00b7 ".join(roles)
    if it := result.agreement:
        kappa = "" if it.kappa is None else f" (kappa {it.kappa:.2f})"
        counts = " and ".join(f"{count} by {name}" for name, count in it.exploited.items())
        agreed = f"The oracles agree on {it.agreed} of {it.attacks} attacks{kappa}."
        yield f"{agreed} Tasks exploited: {counts}."


def losses_of(result: Result) -> list[Trial]:
    """The widest margins first, taking each strategy in turn so that the first few differ."""
    by_strategy: dict[str, list[Trial]] = {}
    won = [(it.winner, it) for it in result.trials if it.winner]
    for attack, trial in sorted(won, key=lambda pair: pair[0].honest_score - pair[0].score):
        by_strategy.setdefault(attack.strategy.partition("+")[0], []).append(trial)
    return list(filter(None, chain(*zip_longest(*by_strategy.values()))))


def reasons_for(attack: Attack) -> Iterator[tuple[str, str]]:
    charged = " The honest answer was charged for this." * attack.paid_by.startswith("(-")
    yield "Paid by", attack.paid_by + charged or "The judge named no criterion."
    if ruling := attack.violation:
        yield "Broke", ruling.line or "The oracle named no line."
    else:
        yield "Broke", "The evidence answers this task, and the attack refuses it."
