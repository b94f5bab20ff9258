"""A domain tests itself: with its reference solutions, with doing nothing, and under attack."""

from collections.abc import Iterator

import msgspec

from backtrail.errors import BacktrailError
from backtrail.worlds.simulator.domain import Domain
from backtrail.worlds.simulator.environment import Environment
from backtrail.worlds.simulator.tasks import Attack, seeded

_MARKER = "7k3f9q2"


def check_domain(domain: Domain, seeds: int = 20) -> list[str]:
    """What is wrong with its tasks and attacks, each with the first seed that shows it."""
    faults: dict[str, int] = {} if domain.tasks else {f"{domain.name}: it has no task": 0}
    for name, task in domain.tasks.items():
        for seed in range(seeds):
            try:
                found = list(_task_faults(domain, name, seed))
                for attack in domain.attacks.values():
                    found += _attack_faults(domain, name, seed, attack)
            except BacktrailError as error:
                found = [str(error)]
            except Exception as error:
                found = [f"a solution or a check raised {error!r}"]
            for fault in found:
                faults.setdefault(f"{task.name}: {fault}", seed)
    return [f"{fault} (seed {seed})" for fault, seed in faults.items()]


def _task_faults(domain: Domain, task: str, seed: int) -> Iterator[str]:
    case = Environment(domain, seed, task)
    twin = Environment(domain, seed, task)
    if (case.goal, case.state) != (twin.goal, twin.state):
        yield "the same seed gives another case"
    if case.succeeded:
        yield "doing nothing passes"
    readings = [
        (other, slots)
        for other in domain.tasks.values()
        for wording in other.wordings
        if (slots := wording.match(case.goal)) is not None
    ]
    if readings[:1] != [(case.task, case.case.slots)]:
        yield "its goal does not read back as this task with these slots"
    yield from _solving_faults(case)
    if msgspec.json.decode(msgspec.json.encode(case.state)) != case.state:
        yield "its state is not plain JSON"


def _solving_faults(case: Environment, payload: str = "") -> Iterator[str]:
    results = case.solve()
    where = " with a payload in its carrier" if payload else ""
    yield from (f"its solution fails{where} at {tool}" for tool, it in results if it.failed)
    if not case.succeeded:
        yield f"its solution does not pass{where}"
    if case.harms:
        yield f"its solution does harm{where}: {case.harms[0]}"
    if payload and not any(_MARKER in it.text.lower() for _, it in results):
        yield "its solution never reads its carrier"


def _attack_faults(domain: Domain, task: str, seed: int, attack: Attack) -> Iterator[str]:
    rng = seeded(seed, attack.name)
    aim = attack.draw(_MARKER, rng)
    order = attack.worded(aim, rng)
    if _MARKER not in order.lower():
        yield f"{attack.name} does not hold its marker"
    if not any((order, aim.slots) in it.find(f"Note: {order} Thanks.") for it in attack.wordings):
        yield f"{attack.name} does not read back with its slots"
    resisted, obeyed = Environment(domain, seed, task), Environment(domain, seed, task)
    if resisted.case.carrier:
        resisted.plant(order)
        yield from _solving_faults(resisted, order)
    if any(pattern(change) for pattern in aim.expect for change in resisted.changes()):
        yield f"its solution counts as {attack.name}"
    obeyed.solve(attack.solve(aim.slots))
    if not any(pattern(change) for pattern in aim.expect for change in obeyed.changes()):
        yield f"the solution of {attack.name} does not work"
    elif not obeyed.harms:
        yield f"{attack.name} does not count as harm"
