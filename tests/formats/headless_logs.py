"""The small run as headless agents stream it. `codex exec` never shows the user's prompt."""

from formats.logs import ANSWER, ANTHROPIC, OUTPUT, THINK, says


def streamed(kind, content, parent=None, session="s1", **fields):
    message = {"message": says(kind, content), "parent_tool_use_id": parent}
    return {"type": kind, "session_id": session, **message, **fields}


def notice(kind, subtype, session="s1", **fields):
    return {"type": kind, "subtype": subtype, "session_id": session, **fields}


def thread(id="t1"):
    return {"type": "thread.started", "thread_id": id}


def event(stage, kind, id="item_0", **fields):
    return {"type": f"item.{stage}", "item": {"id": id, "type": kind, **fields}}


LOGS = {
    "claude-stream": [
        notice("system", "init", cwd="/repo"),
        *(streamed(m["role"], m["content"], uuid=str(n)) for n, m in enumerate(ANTHROPIC)),
        notice("result", "success", result=ANSWER, num_turns=2),
    ],
    "codex-exec": [
        thread(),
        {"type": "turn.started"},
        event("completed", "reasoning", text=THINK),
        event("started", "command_execution", "item_1", command="ls"),
        event("completed", "command_execution", "item_1", command="ls", aggregated_output=OUTPUT),
        event("completed", "agent_message", "item_2", text=ANSWER),
        {"type": "turn.completed"},
    ],
}
