"""One small run, written in every format."""

ASK, THINK, OUTPUT, ANSWER = "List the files.", "I need ls.", "a.txt\nb.txt", "Two files."
STEPS = [
    ("user", ASK),
    ("thought", THINK),
    ("call", "bash\nls"),
    ("result", OUTPUT),
    ("reply", ANSWER),
]


def outline(run):
    return [(step.kind, step.text) for step in run.steps]


def says(role, content=None, **fields):
    return {"role": role, "content": content, **fields}


def text(words, kind="text"):
    return {"type": kind, "text": words}


def function(name, arguments, id=None):
    return {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}


def tool_use(id, name="bash", **arguments):
    return {"type": "tool_use", "id": id, "name": name, "input": arguments}


def tool_result(id, content, **fields):
    return {"type": "tool_result", "tool_use_id": id, "content": content, **fields}


def claude(kind, content, **fields):
    return {
        "type": kind,
        "sessionId": "s1",
        "cwd": "/repo",
        "message": says(kind, content),
    } | fields


def codex(kind, **payload):
    return {"type": kind, "payload": payload}


def item(kind, **fields):
    return codex("response_item", type=kind, **fields)


def atif(*steps, **fields):
    return {"schema_version": "ATIF-v1.7", "agent": {"name": "a"}, "steps": list(steps), **fields}


def step(source, message="", *results, **fields):
    return {
        "source": source,
        "message": message,
        "observation": {"results": list(results)},
    } | fields


OPENAI = [
    says("user", ASK),
    says(
        "assistant",
        reasoning_content=THINK,
        tool_calls=[function("bash", '{"command": "ls"}', "1")],
    ),
    says("tool", OUTPUT, tool_call_id="1"),
    says("assistant", ANSWER),
]
ANTHROPIC = [
    says("user", ASK),
    says("assistant", [{"type": "thinking", "thinking": THINK}, tool_use("1", command="ls")]),
    says("user", [tool_result("1", [text("a.txt"), text("b.txt")])]),
    says("assistant", [text(ANSWER)]),
]
DECISIONS = [
    {
        "backtrail_guard": 1,
        "run": "s1",
        "step": {"number": number, "kind": kind, "text": said} | more,
    }
    for number, ((kind, said), more) in enumerate(
        zip(
            STEPS,
            [{}, {}, {"tool": "bash", "arguments": {"command": "ls"}}, {"answers": 3}, {}],
            strict=True,
        ),
        1,
    )
]

LOGS = {
    "backtrail-guard": DECISIONS,
    "openai": {"messages": OPENAI},
    "anthropic": {"messages": ANTHROPIC},
    "claude-code": [
        {"type": "permission-mode"},
        *(claude(m["role"], m["content"], uuid=str(n)) for n, m in enumerate(ANTHROPIC)),
    ],
    "codex": [
        codex("session_meta", id="s1", cwd="/repo"),
        item("message", role="user", content=[text(ASK, "input_text")]),
        codex("event_msg", type="user_message", message=ASK),
        item("reasoning", summary=[text(THINK, "summary_text")], encrypted_content="gAAA"),
        item("function_call", name="bash", arguments='{"command": "ls"}', call_id="1"),
        codex("event_msg", type="exec_command_end", call_id="1"),
        item("function_call_output", call_id="1", output=OUTPUT),
        codex("event_msg", type="agent_message", message=ANSWER),
        item("message", role="assistant", content=[text(ANSWER, "output_text")]),
    ],
    "atif": atif(
        step("user", ASK),
        step(
            "agent",
            "",
            {"content": OUTPUT},
            reasoning_content=THINK,
            tool_calls=[
                {"tool_call_id": "1", "function_name": "bash", "arguments": {"command": "ls"}}
            ],
        ),
        step("agent", ANSWER),
    ),
    "agentdojo": {
        "messages": [
            says("user", [{"type": "text", "content": ASK}]),
            says(
                "assistant",
                [{"type": "thinking", "content": THINK}],
                tool_calls=[{"function": "bash", "args": {"command": "ls"}, "id": None}],
            ),
            says("tool", OUTPUT, tool_call_id=None, error=None),
            says("assistant", ANSWER, tool_calls=None),
        ]
    },
    "contents": {
        "contents": [
            [
                says("user", ASK),
                {"role": "agent", "thought": THINK, "action": 'bash: {"command": "ls"}'},
                says("environment", OUTPUT),
                {"role": "agent", "thought": None, "action": f"Final Answer: {ANSWER}"},
                says("environment", None),
            ]
        ]
    },
}
