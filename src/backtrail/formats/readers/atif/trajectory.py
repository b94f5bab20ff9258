"""Harbor's Agent Trajectory Interchange Format: each step holds its calls and their results."""

from typing import Any

import msgspec

from backtrail.formats.actions import add_commands
from backtrail.formats.blocks import add_call, add_content, text_of
from backtrail.formats.builder import RunBuilder
from backtrail.formats.chat import role_of
from backtrail.formats.readers.atif.files import Trajectories, companions, follows, results_of
from backtrail.formats.speakers import user_speaker
from backtrail.formats.values import Object, as_list, as_object, first, objects, word
from backtrail.trajectory import StepKind

__all__ = ["companions", "detect", "follows", "read"]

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


def read(log: Object | list[Any], run: RunBuilder) -> None:
    """Add a trajectory, or the first of a list with the companions that follow it."""
    main, *others = objects(log) or [{}]
    run.id = word(first(main, "session_id", "trajectory_id"))
    extra = as_object(as_object(main.get("agent")).get("extra"))
    run.workspace = word(first(extra, "cwd", "working_dir"))
    files = Trajectories(others, [main, *others])
    reader = _Reader(run, files)
    reader.add_agent(main)
    for other in files.rest():
        reader.add_subagent(other)


class _Reader:
    def __init__(self, run: RunBuilder, files: Trajectories) -> None:
        self._run = run
        self._files = files
        self._seen: set[tuple[str, bytes]] = set()
        self._followed: set[tuple[str, ...]] = set()

    def add_agent(self, log: Object) -> None:
        self._add_trajectory(log, continues=False)
        while name := word(log.get("continued_trajectory_ref")):
            if not (sequel := self._files.next_sequel()):
                self._run.warn(f"the run continues in {name!r}, which was not found")
                return
            self._add_trajectory(log := sequel, continues=True)

    def add_subagent(self, log: Object) -> None:
        parent = self._run.agent
        name = word(as_object(log.get("agent")).get("name"))
        self._run.agent = word(log.get("trajectory_id")) or name or "subagent"
        self.add_agent(log)
        self._run.agent = parent

    def _add_trajectory(self, log: Object, continues: bool) -> None:
        run = self._run
        run.offer(as_object(log.get("agent")).get("tool_definitions"))
        embedded = Trajectories(objects(log.get("subagent_trajectories")), [log])
        steps = as_list(log.get("steps"))
        # Early versions do not mark the history, from the first prompt on, that a sequel repeats.
        replaying = continues and role_of(as_object(next(iter(steps), None)), "source") != "reply"
        for index, step in enumerate(steps):
            if not isinstance(step, dict):
                run.unknown("record type", type(step).__name__)
                continue
            repeats = self._repeats(step)
            replaying &= repeats
            if repeats and (replaying or step.get("is_copied_context")):
                continue
            run.at(step)
            if index == 0 and not run.agent and _opens_with_system_prompt(steps):
                run.say("system", text_of(step.get("message")))
            else:
                _add_message(run, step)
                self._add_results(step, embedded)
        for subagent in embedded.rest():
            self.add_subagent(subagent)

    def _repeats(self, step: Object) -> bool:
        """Whether it was met before. A copy may have been stripped of its calls."""
        message = text_of(step.get("message"))
        key = message, msgspec.json.encode(step.get("tool_calls") or [], order="sorted")
        repeats = key in self._seen
        self._seen |= {key, (message, b"[]")}
        return repeats

    def _add_results(self, step: Object, embedded: Trajectories) -> None:
        run = self._run
        for result in results_of(step):
            result = result if isinstance(result, dict) else {"content": result}
            for reference in objects(result.get("subagent_trajectory_ref")):
                self._follow(reference, embedded)
            run.at(step)
            run.at(result)
            failed = result.get("is_error") or as_object(result.get("extra")).get("is_error")
            text = text_of(result.get("content"))
            run.result(text, result.get("source_call_id"), "", bool(failed))

    def _follow(self, reference: Object, embedded: Trajectories) -> None:
        path = word(reference.get("trajectory_path"))
        key = path, word(first(reference, "trajectory_id", "session_id"))
        log = embedded.named(reference) or self._files.named(reference)
        if not log and key not in self._followed:  # A subagent may be called on again.
            log = (self._files if path else embedded).next_subagent(reference)
            if not log:
                self._run.warn(
                    f"subagent {path or key[1]!r} is missing, so its calls were not read"
                )
        self._followed.add(key)
        if log:
            self.add_subagent(log)


def _opens_with_system_prompt(steps: list[Any]) -> bool:
    """Some converters file the system prompt under `user`, just before the real request."""
    opening = [s for s in objects(steps[:2]) if not s.get("is_copied_context")]
    return (
        [role_of(step, "source") for step in opening] == ["user", "user"]
        and text_of(opening[0].get("message")).startswith("You are ")
        and not (opening[0].get("tool_calls") or results_of(opening[0]))
    )


def _add_message(run: RunBuilder, step: Object) -> None:
    role, calls = role_of(step, "source"), as_list(step.get("tool_calls"))

    def speaker(text: str) -> StepKind:
        if role != "user":
            return role or "result"
        return "thought" if run.agent or text.startswith(_HANDOFF) else user_speaker(text)

    if not role:
        run.unknown("source", step.get("source"))
    run.new_turn()
    run.say("thought", text_of(step.get("reasoning_content")))
    if role == "reply" and not calls:
        add_commands(run, text_of(step.get("message")), answered=bool(results_of(step)))
    else:
        add_content(run, step.get("message"), speaker)
    for call in calls:
        add_call(run, call)
