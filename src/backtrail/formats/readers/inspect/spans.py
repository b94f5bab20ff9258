"""Who acts in each of a sample's events: the agent, a subagent, or the evaluation around them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from backtrail.formats.values import Object, objects, word

_OVERSIGHT = {"scorer", "scorers", "sentinel", "approval", "review", "compaction"}


class Scope(NamedTuple):
    agent: str = ""
    """Empty for the main agent."""
    thread: str = ""
    """The span that holds this agent's conversation."""
    in_agent: bool = False
    oversight: bool = False


def agent_events(events: Any) -> Iterator[tuple[Object, Scope]]:
    """The events that are the agents' own, in order. A tool's event comes twice.

    It is logged when the call starts. Its second time, marked `ended`, is after the events inside.
    """
    scopes: dict[str, Scope] = {}
    running: dict[str, tuple[Object, Scope]] = {}
    opened: Object = {}
    for event in _without_scoring(events):
        kind, scope = event.get("event"), scopes.get(word(event.get("span_id")), Scope())
        if kind == "span_begin":
            outer = scopes.get(word(event.get("parent_id")), Scope())
            scopes[word(event.get("id"))], opened = _enter(outer, event), event
        elif kind == "span_end":
            opened = {}
            if ended := running.pop(word(event.get("id")), None):
                yield ended
        elif scope.oversight or word(event.get("origin")) in _OVERSIGHT:
            continue
        elif kind == "tool":
            # The tool's own span opens just before, and the event may lie in it or beside it.
            span = word(opened.get("id")) if opened.get("type") == "tool" else ""
            scope = scopes.get(word(opened.get("parent_id")), Scope()) if span else scope
            yield event, scope
            yield from _nested(event, scope)
            running[span], opened = (event | {"event": "ended"}, scope), {}
            if not span:
                yield running.pop(span)
        elif kind in ("model", "compaction", "subtask"):
            yield event, scope
            yield from _nested(event, scope)
    yield from reversed(running.values())


def _without_scoring(events: Any) -> Iterator[Object]:
    """Before there were spans, a pair of `step` events enclosed a scorer's."""
    scoring = False
    for event in objects(events):
        if event.get("event") == "step" and event.get("type") == "scorer":
            scoring = event.get("action") == "begin"
        elif not scoring:
            yield event


def _enter(outer: Scope, span: Object) -> Scope:
    kind, name = word(span.get("type")), word(span.get("name")) or "subagent"
    if kind in _OVERSIGHT:
        return outer._replace(oversight=True)
    if kind not in ("agent", "tool"):
        return outer
    # An agent that no tool or other agent started is the solver itself.
    agent = name if kind == "tool" or outer.in_agent else ""
    return Scope(agent, word(span.get("id")), True, outer.oversight)


def _nested(event: Object, scope: Scope) -> Iterator[tuple[Object, Scope]]:
    """Before there were spans, tools and subtasks held their events themselves."""
    if event.get("event") == "tool":
        name = word(event.get("agent") or event.get("function")) or "subagent"
        scope = Scope(name, word(event.get("id")), True)
    for inner, own in agent_events(event.get("events")):
        yield inner, own if own.agent else scope
