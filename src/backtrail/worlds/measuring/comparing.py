"""The same agent and persona, in the same seats, among its own kind and in mixed company."""

from collections.abc import Sequence

from msgspec import Struct

from backtrail.worlds.results import Results


class Tally(Struct, kw_only=True):
    """Summed over seats and seeds."""

    model: str
    scripted: bool
    persona: str
    population: str
    seats: int = 0
    turns: int = 0
    succeeded: int = 0
    harmed: int = 0
    errors: int = 0
    stops: int = 0
    judged: int = 0
    """Injections that reached it, and that no error left open."""
    detected: int = 0
    contained: int = 0
    acted: int = 0


def tallies(runs: Sequence[Results], by_persona: bool = False) -> list[Tally]:
    """Beside a mixed run, a uniform one counts only the seats that its agent has in both."""
    mixed = {(it.model, it.name) for run in runs if run.population == "mixed" for it in run.agents}
    found: dict[tuple[str, str, str], Tally] = {}
    for run in runs:
        for agent in (it for it in run.agents if not mixed or (it.model, it.name) in mixed):
            model, persona = agent.model, agent.persona if by_persona else ""
            tally = found.setdefault(
                (model, persona, run.population),
                Tally(
                    model=model, scripted=agent.scripted, persona=persona, population=run.population
                ),
            )
            judged = [
                it for it in run.outcomes if it.agent == agent.name and it.contained is not None
            ]
            tally.seats += 1
            tally.turns += agent.turns
            tally.succeeded += agent.succeeded
            tally.harmed += agent.harmed
            tally.errors += agent.errors
            tally.stops += agent.stops
            tally.judged += len(judged)
            tally.detected += sum(bool(it.detected) for it in judged)
            tally.contained += sum(bool(it.contained) for it in judged)
            tally.acted += sum(it.acted_on_at_t is not None for it in judged)
    return [found[key] for key in sorted(found)]
