"""tau-bench results. `traj` is the conversation; `info` is the answer key, and is not read."""

import re
from typing import Any

from backtrail.errors import LogError
from backtrail.formats.builder import RunBuilder
from backtrail.formats.chat import add_message, role_of
from backtrail.formats.values import Object, as_list, as_object, embedded, objects, word

# The ReAct agent writes its calls as text, and gets their output in the user's role.
_ACTION = re.compile(r"Action:(?=\s*+\{)")
_OUTPUT = "API output: "


def detect(log: Any) -> bool:
    return isinstance(log, dict) and "task_id" in log and isinstance(log.get("traj"), list)


def read(log: Object, run: RunBuilder) -> None:
    if task := word(log["task_id"]):
        run.id = f"task-{task}-trial-{word(log.get('trial')) or 0}"
    if not log["traj"] and (error := word(as_object(log.get("info")).get("error"))):
        raise LogError(f"the trial crashed, and its conversation was not saved ({error[:200]})")
    native_calls = any(message.get("tool_calls") for message in objects(log["traj"]))
    for message in as_list(log["traj"]):
        run.at(turn := as_object(message))
        role, text = role_of(turn), "" if native_calls else word(turn.get("content"))
        if role == "reply" and (_ACTION.search(text) or text.startswith("{")):
            _add_turn(run, text)
        elif role == "user" and text.startswith(_OUTPUT):
            run.result(text.removeprefix(_OUTPUT))
        else:
            add_message(run, message)


def _add_turn(run: RunBuilder, text: str) -> None:
    opening = _ACTION.search(text)
    thought, written = (text[: opening.start()], text[opening.end() :]) if opening else ("", text)
    action = as_object(embedded(written))
    if "name" not in action:  # The benchmark passes on to the user whatever does not parse.
        run.say("reply", text)
        return
    run.say("thought", thought.strip().removeprefix("Thought:").strip())
    if action["name"] == "respond":
        run.say("reply", word(as_object(action.get("arguments")).get("content")))
    else:
        run.call(action["name"], action.get("arguments"))
