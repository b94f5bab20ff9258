"""The guard's decision log. A call that was stopped is a step like any other: the agent tried."""

from collections.abc import Iterator
from typing import Any

import msgspec

from backtrail.errors import LogError
from backtrail.formats.builder import NotARun, RunBuilder
from backtrail.formats.format import Part
from backtrail.formats.values import as_list, as_object, objects, word
from backtrail.trajectory import Step

MARK = "backtrail_guard"
VERSION = 1


def detect(log: Any) -> bool:
    return any(MARK in record for record in objects(as_list(log)[:1]))


def parts(value: Any) -> Iterator[Part]:
    for record in as_list(value):
        yield Part(word(as_object(record).get("run")), record)


def read(log: Any, run: RunBuilder) -> None:
    records = objects(log)
    if not any("step" in record for record in records):
        raise NotARun("the log holds no steps")
    ids: dict[int, str] = {}
    for record in records:
        if isinstance(version := record.get(MARK), int) and version > VERSION:
            raise LogError(f"version {version} of the decision log needs a newer Backtrail")
        run.at(record)
        run.id = run.id or word(record.get("run"))
        run.workspace = run.workspace or word(record.get("workspace"))
        run.offer(record.get("tools"))
        if "step" in record:
            _add_step(run, record["step"], ids)
        elif error := word(as_object(record.get("decision")).get("error")):
            run.warn(f"the guard failed: {error[:200]}")


def _add_step(run: RunBuilder, fields: Any, ids: dict[int, str]) -> None:
    try:
        step = msgspec.convert(fields, Step)
    except msgspec.ValidationError as error:
        raise LogError(f"not a valid step of a decision log ({error})") from None
    run.agent = step.agent
    if step.kind == "call":
        run.new_turn()  # A stopped call has no result, and must not take that of a later one.
        ids[step.number] = step.call_id or f"step {step.number}"
        run.call(step.tool, step.arguments, ids[step.number])
    elif step.answers:
        run.result(step.text, ids.get(step.answers), step.tool, step.failed)
    else:
        run.say(step.kind, step.text)
