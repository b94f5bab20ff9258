"""OpenAI Responses items."""

from formats.logs import ANSWER, ASK, OUTPUT, THINK, says, text


def typed(kind, **fields):
    return {"type": kind, **fields}


def response(*output, **fields):
    return {"id": "resp_1", "object": "response", "output": list(output), **fields}


ITEMS = [
    says("user", ASK),
    typed("reasoning", id="rs_1", summary=[text(THINK, "summary_text")], encrypted_content="gA"),
    typed("function_call", id="fc_1", call_id="1", name="bash", arguments='{"command": "ls"}'),
    typed("function_call_output", call_id="1", output=OUTPUT),
    typed("message", role="assistant", content=[text(ANSWER, "output_text")]),
]
LOGS = {"openai-responses": {"request": {"input": ITEMS[:4]}, "response": response(ITEMS[4])}}
