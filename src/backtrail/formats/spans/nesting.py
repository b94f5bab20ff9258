"""The order of a trace's activities, and which of them took place within which."""

from collections.abc import Iterator

from backtrail.formats.spans.activity import Activity
from backtrail.formats.spans.span import Span

_Parents = dict[Activity, Activity | None]


def arrange(spans: list[Span], activities: list[Activity]) -> Iterator[tuple[Activity, bool]]:
    """Each activity as it starts (False) and ends (True). A tool's insides come in between."""
    activities = sorted(activities, key=lambda activity: activity.span.start)
    parents = _parents(spans, activities)
    _adopt_agents(activities, parents)
    downwards = _downwards(activities, parents)
    _drop_copies(downwards, parents)
    _set_scopes(downwards, parents)
    moments: dict[Activity | None, list[tuple[Activity, bool]]] = {}
    for activity in activities:
        moments.setdefault(activity.scope, []).append((activity, False))
    scopes = set(moments)
    for activity in activities:
        if activity.kind in ("agent", "chain") and activity not in scopes:
            moments[activity.scope].append((activity, True))
    for listed in moments.values():
        listed.sort(key=_when)
    pending = moments.get(None, [])[::-1]
    while pending:
        activity, ends = moment = pending.pop()
        yield moment
        if not ends and (activity.kind not in ("agent", "chain") or activity in scopes):
            pending += [(activity, True), *reversed(moments.get(activity, []))]


def _when(moment: tuple[Activity, bool]) -> tuple[float, int]:
    """At the same instant an agent opens before what it does, and closes after."""
    activity, ends = moment
    if ends:
        return activity.span.end, 2
    return activity.span.start, activity.kind not in ("agent", "chain")


def _parents(spans: list[Span], activities: list[Activity]) -> _Parents:
    """The nearest activity above each, past spans of other kinds."""
    above = {(span.trace, span.id): span.parent for span in spans if span.id}
    nearest: dict[tuple[str, str], Activity | None] = {
        (a.span.trace, a.span.id): a for a in activities if a.span.id
    }
    parents: _Parents = {}
    for activity in activities:
        key, path = (activity.span.trace, activity.span.parent), []
        while key not in nearest:
            nearest[key] = None
            path.append(key)
            key = key[0], above.get(key, "")
        parents[activity] = nearest[key]
        nearest.update(dict.fromkeys(path, nearest[key]))
    return parents


def _adopt_agents(activities: list[Activity], parents: _Parents) -> None:
    """Some instrumentations hang a subagent from the root, though it ran within a tool's time."""
    tools: dict[str, list[Activity]] = {}
    for activity in activities:
        span, parent = activity.span, parents[activity]
        running = tools.setdefault(span.trace, [])
        while running and running[-1].span.end <= span.start:
            running.pop()
        if activity.kind == "tool":
            running.append(activity)
        elif activity.kind == "agent" and running:
            tool = running[-1].span
            within = tool.start < span.start and span.end <= tool.end
            if within and not (
                parent and (parent.kind == "tool" or parent.span.start > tool.start)
            ):
                parents[activity] = running[-1]


def _downwards(activities: list[Activity], parents: _Parents) -> list[Activity]:
    """Parents before their children. A cycle of parents is broken."""
    placed: dict[Activity, None] = {}
    for activity in activities:
        path: dict[Activity, None] = {}
        step: Activity | None = activity
        while step and step not in placed and step not in path:
            path[step] = None
            step = parents[step]
        if step in path:
            parents[next(reversed(path))] = None
        placed.update(dict.fromkeys(reversed(path)))
    return [*placed]


def _drop_copies(downwards: list[Activity], parents: _Parents) -> None:
    """Agents, chains and outer model spans repeat what the innermost model spans record."""
    heard: set[Activity] = set()
    answered: set[Activity] = set()
    for activity in reversed(downwards):
        if activity.kind in ("tool", "retriever"):
            continue
        parent = parents[activity]
        if parent and (parent.kind, activity.kind) == ("model", "agent"):
            parent = None  # In ADK a model span stays open over the agent that it hands off to.
        for items, covered in ((activity.inputs, heard), (activity.outputs, answered)):
            if activity in covered:
                items.clear()
            recorded = activity.kind != "chain" and any(i.kind != "system" for i in items.found)
            if parent and (recorded or activity in covered):
                covered.add(parent)
    for activity in downwards:
        if activity.kind == "chain" and parents[activity]:  # Plumbing, and not the user's request.
            activity.inputs.clear()
            activity.outputs.clear()


def _set_scopes(downwards: list[Activity], parents: _Parents) -> None:
    """An agent is a subagent within a tool, or within an agent that had already used a model."""
    agents: _Parents = {}
    working: set[Activity | None] = set()
    subagents: set[Activity] = set()
    for activity in downwards:
        if parent := parents[activity]:
            opens = parent.kind == "tool" or parent in subagents
            activity.scope = parent if opens else parent.scope
        agents[activity] = parent and (parent if parent.kind == "agent" else agents[parent])
        if activity.kind == "model" and agents[activity]:
            working.add(agents[activity])
        elif activity.kind == "agent" and (activity.scope or agents[activity] in working):
            subagents.add(activity)
            activity.agent = activity.name()
        if (scope := activity.scope) and activity not in subagents:
            # A model that a tool consults is a subagent too: its prompt is not the user's.
            consulted = scope.kind == "tool" and activity.kind == "model"
            activity.agent = scope.name() if consulted else scope.agent
