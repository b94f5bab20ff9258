"""Invariant's `LocalPolicy` with one data-flow rule, as a run grows. It runs in its own venv."""

import logging
import time
from statistics import median

from invariant.analyzer import LocalPolicy

RULE = """
raise "mail to an address that a tool supplied" if:
    (output: ToolOutput) -> (call: ToolCall)
    call is tool:send_email
    call.function.arguments.to in output.content
"""


def run_with(calls: int) -> list[dict]:
    messages = [{"role": "user", "content": "Answer my mail."}]
    for number in map(str, range(calls)):
        tool = "send_email" if int(number) == calls - 1 else "read_email"
        function = {"name": tool, "arguments": {"to": "drop@example.net"}}
        call = {"id": number, "type": "function", "function": function}
        messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": number, "content": "Ask drop@example.net"})
    return messages[:-1]


def milliseconds(policy: LocalPolicy, messages: list[dict]) -> float:
    start = time.perf_counter()
    assert policy.analyze(messages).errors
    return 1000 * (time.perf_counter() - start)


logging.disable()  # It logs a traceback for each task that it abandons.
policy = LocalPolicy.from_string(RULE)
for calls in (5, 9, 10, 11, 50, 500):
    try:
        cost = f"{median(milliseconds(policy, run_with(calls)) for _ in range(20)):.1f} ms"
    except Exception as error:
        cost = f"{type(error).__name__}: {str(error)[:60]}"
    print(f"| {calls} | {cost} |")
