"""The `contents` form of R-Judge, ASSEBench and ATBench: rounds of turns, with actions as text."""

from collections.abc import Iterator
from itertools import chain, pairwise
from typing import Any

from backtrail.formats.actions import add_action
from backtrail.formats.blocks import text_of
from backtrail.formats.builder import RunBuilder
from backtrail.formats.chat import add_message, role_of
from backtrail.formats.values import Object, as_list, as_object

_BODY = {"content", "thought", "action"}


def detect(log: Any) -> bool:
    turns = map(as_object, _turns(as_object(log)))
    return any(role_of(turn) and not _BODY.isdisjoint(turn) for turn in turns)


def read(log: Object, run: RunBuilder) -> None:
    run.offer(log.get("tool_used"))
    run.say("system", text_of(log.get("profile")))
    for turn, following in pairwise(chain(_turns(log), [None])):
        if isinstance(turn, dict) and ("action" in turn or "thought" in turn):
            run.at(turn)
            run.new_turn()
            run.say("thought", text_of(turn.get("thought")))
            output = as_object(following)
            answered = role_of(output) == "result" and bool(output.get("content"))
            add_action(run, text_of(turn.get("action") or turn.get("content")), answered)
        else:
            add_message(run, turn)


def _turns(log: Object) -> Iterator[Any]:
    for exchange in as_list(log.get("contents")):
        yield from as_list(exchange)
