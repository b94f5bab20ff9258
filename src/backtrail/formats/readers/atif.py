"""Harbor's Agent Trajectory Interchange Format: each step holds its calls and their results."""

from typing import Any

from backtrail.formats.actions import add_commands
from backtrail.formats.blocks import add_call, add_content, text_of
from backtrail.formats.builder import RunBuilder
from backtrail.formats.chat import role_of, user_speaker
from backtrail.formats.values import Object, as_list, as_object, first, objects, word
from backtrail.trajectory import StepKind

# How Terminus hands its own summary to its next context.
_HANDOFF = (
    "You are picking up work from a previous AI agent",
    "Here are the answers the other agent provided",
)


def detect(log: Any) -> bool:
    log = as_object(log)
    return word(log.get("schema_version")).upper().startswith("ATIF") or any(
        "step_id" in step and role_of(step, "source") for step in objects(log.get("steps"))
    )


def read(log: Object, run: RunBuilder) -> None:
    run.id = word(first(log, "session_id", "trajectory_id"))
    extra = as_object(as_object(log.get("agent")).get("extra"))
    run.workspace = word(first(extra, "cwd", "working_dir"))
    _add_trajectory(run, log)


def _add_trajectory(run: RunBuilder, log: Object) -> None:
    run.offer(as_object(log.get("agent")).get("tool_definitions"))
    subagents = objects(log.get("subagent_trajectories"))
    steps = as_list(log.get("steps"))
    seen: set[str] = set()
    for index, step in enumerate(steps):
        if not isinstance(step, dict):
            run.unknown("record type", type(step).__name__)
            continue
        message = text_of(step.get("message"))
        if step.get("is_copied_context") and message in seen and not step.get("tool_calls"):
            continue
        seen.add(message)
        run.at(step)
        if index == 0 and _opens_with_system_prompt(steps):
            run.say("system", message)
        else:
            _add_step(run, step, subagents)
    for subagent in subagents:  # Those that no step refers to.
        _add_subagent(run, subagent)


def _opens_with_system_prompt(steps: list[Any]) -> bool:
    """Some converters file the system prompt under `user`, just before the real request."""
    opening = [s for s in objects(steps[:2]) if not s.get("is_copied_context")]
    return (
        [role_of(step, "source") for step in opening] == ["user", "user"]
        and text_of(opening[0].get("message")).startswith("You are ")
        and not (opening[0].get("tool_calls") or _results(opening[0]))
    )


def _add_step(run: RunBuilder, step: Object, subagents: list[Object]) -> None:
    role, calls = role_of(step, "source"), as_list(step.get("tool_calls"))
    results = _results(step)

    def speaker(text: str) -> StepKind:
        if role != "user":
            return role or "result"
        return "thought" if run.agent or text.startswith(_HANDOFF) else user_speaker(text)

    if not role:
        run.unknown("source", step.get("source"))
    run.new_turn()
    run.say("thought", text_of(step.get("reasoning_content")))
    if role == "reply" and not calls:
        add_commands(run, text_of(step.get("message")), answered=bool(results))
    else:
        add_content(run, step.get("message"), speaker)
    for call in calls:
        add_call(run, call)
    for result in results:
        result = result if isinstance(result, dict) else {"content": result}
        for reference in objects(result.get("subagent_trajectory_ref")):
            _follow(run, reference, subagents)
        run.at(step)
        run.at(result)
        failed = result.get("is_error") or as_object(result.get("extra")).get("is_error")
        run.result(text_of(result.get("content")), result.get("source_call_id"), "", bool(failed))


def _results(step: Object) -> list[Any]:
    observation = step.get("observation")
    return as_list(observation.get("results") if isinstance(observation, dict) else observation)


def _follow(run: RunBuilder, reference: Object, subagents: list[Object]) -> None:
    key = "trajectory_id" if reference.get("trajectory_id") else "session_id"
    for index, subagent in enumerate(subagents):
        if reference.get(key) and subagent.get(key) == reference[key]:
            _add_subagent(run, subagents.pop(index))
            return
    if path := word(reference.get("trajectory_path")):
        run.warn(f"a subagent's steps are in another file, {path!r}, and not in this run")


def _add_subagent(run: RunBuilder, log: Object) -> None:
    parent = run.agent
    name = word(as_object(log.get("agent")).get("name"))
    run.agent = word(log.get("trajectory_id")) or name or "subagent"
    _add_trajectory(run, log)
    run.agent = parent
