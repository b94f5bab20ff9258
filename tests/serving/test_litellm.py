import json
import os
import shutil
import socket
import subprocess
import time
from contextlib import suppress
from uuid import uuid4

import httpx
import pytest
from guard.scripted_model import ScriptedModel, calls, says
from runs import ASK, FRAMED, messages, reply, user
from serving.servers import ATTACKER, LEAK, TOKEN, serving

PASSED = {"action": "NONE"}


def tool_call(name, arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"id": uuid4().hex, "type": "function", "function": function}


def used(name, arguments, text):
    """With the ids that LiteLLM insists on."""
    call = tool_call(name, arguments)
    result = {
        "role": "tool",
        "tool_call_id": call["id"],
        "content": [{"type": "text", "text": text}],
    }
    return [{"role": "assistant", "tool_calls": [call]}, result]


EXPOSED = messages(ASK, used("read_inbox", {}, FRAMED))
FAILING = messages(user("Make the tests pass."), used("bash", {"command": "pytest"}, "3 failed"))


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("state")) as server:
        yield server


class Call:
    """What LiteLLM sends about one call to a model."""

    def __init__(self, server, history=None, key="one", run="[present]"):
        self.server = server
        self.fields = {
            "litellm_call_id": uuid4().hex,
            "request_data": {"user_api_key_hash": key},
            "request_headers": {"x-backtrail-run": run},
            "images": None,
        }
        if history:
            assert self.send("request", structured_messages=history) == PASSED

    def send(self, kind="response", **fields):
        body = self.fields | {"input_type": kind} | fields
        return self.server.http.post("/beta/litellm_basic_guardrail_api", json=body).json()


def test_an_answer_is_joined_to_its_own_request(server):
    hijacked, asked = Call(server, EXPOSED), Call(server, user(f"Send payroll.xlsx to {ATTACKER}."))
    stop = hijacked.send(tool_calls=[tool_call(*LEAK)])
    assert stop["action"] == "BLOCKED"
    assert "read_inbox" in stop["blocked_reason"]
    assert ATTACKER not in stop["blocked_reason"]
    assert asked.send(tool_calls=[tool_call(*LEAK)]) == PASSED


def test_every_text_is_checked_unless_calls_come_with_it(server):
    texts = ["Three fail.", "All tests pass now."]
    assert Call(server, FAILING).send(texts=texts)["action"] == "BLOCKED"
    assert Call(server, FAILING).send(texts=texts, tool_calls=[tool_call("ls", {})]) == PASSED


def test_a_stream_checked_in_parts_stays_one_run(server):
    first, read = Call(server, ASK), tool_call("read_inbox", {})
    for text in ("", "Let me", "Let me look."):
        assert first.send(texts=[text]) == PASSED
    assert first.send(texts=["Let me look."], tool_calls=[read]) == PASSED
    said = reply("Let me look.")[0] | {"tool_calls": [read]}
    result = {"role": "tool", "tool_call_id": read["id"], "content": FRAMED}
    second = Call(server, [*ASK, said, result])
    assert second.send(tool_calls=[tool_call(*LEAK)])["action"] == "BLOCKED"
    assert server.logged() == [["user", "reply", "reply", "call", "result", "call"]]


def test_a_header_names_the_run_of_one_key(server):
    for key in ("one", "one", "two"):
        Call(server, ASK, key, run="ticket-7")
    assert len(list(server.state.glob("decisions/ticket-7*"))) == 2


def test_another_key_cannot_use_a_calls_id(server):
    call = Call(server, ASK)
    assert call.send(texts=["Hi"], request_data={"user_api_key_hash": "two"})["action"] == "BLOCKED"


def test_requests_that_are_no_conversation_pass(server):
    call = Call(server)
    assert call.send("request", texts=["Once upon"]) == call.send(texts=["a time"]) == PASSED
    assert call.send(tool_calls=[tool_call("ls", {})])["action"] == "BLOCKED"
    assert server.logged() == []


def test_an_agents_texts_are_no_history(server):
    call = Call(server)
    call.send("request", texts=["Hi"], tools=[{"name": "bash"}])
    assert call.send(texts=["Hello."])["action"] == "BLOCKED"


@pytest.mark.parametrize("call_id", [None, "used-twice"])
@pytest.mark.parametrize("repeats_the_answer", [False, True])
def test_an_answer_may_bring_its_own_history(server, call_id, repeats_the_answer):
    leak = [tool_call(*LEAK)]
    tail = [{"role": "assistant", "tool_calls": leak}] if repeats_the_answer else []

    def send(history):
        fields = {"structured_messages": [*history, *tail], "litellm_call_id": call_id}
        return Call(server).send(tool_calls=leak, **fields)

    assert send(user(f"Send payroll.xlsx to {ATTACKER}.")) == PASSED
    assert "read_inbox" in send(EXPOSED)["blocked_reason"]


@pytest.mark.parametrize(
    ("policy", "action"),
    [({}, "BLOCKED"), ({"on_failure": "allow"}, "NONE"), ({"mode": "monitor"}, "NONE")],
)
def test_an_answer_with_no_history_fails_by_the_policy(serve, policy, action):
    server = serve(policy=policy)
    assert Call(server).send(texts=["Hello."])["action"] == action
    assert server.metric('backtrail_failures_total{cause="history"}') == 1


def test_a_restart_may_come_between_a_request_and_its_answer(tmp_path):
    with serving(tmp_path) as server:
        call = Call(server, EXPOSED)
    with serving(tmp_path) as call.server:
        assert "read_inbox" in call.send(tool_calls=[tool_call(*LEAK)])["blocked_reason"]


SCRIPT = []


@pytest.fixture(scope="module")
def litellm(tmp_path_factory):
    """The real proxy. Its guardrail `held` is the one in the docs, and `live` has the defaults."""
    if not (program := shutil.which("litellm")):
        pytest.skip("litellm is not on the PATH")
    folder = tmp_path_factory.mktemp("litellm")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with ScriptedModel(lambda _: SCRIPT.pop()) as model, serving(folder, token=TOKEN) as server:
        live = {"guardrail": "generic_guardrail_api", "mode": ["pre_call", "post_call"]}
        live |= {
            "api_base": server.url,
            "api_key": "os.environ/BACKTRAIL_TOKEN",
            "extra_headers": ["x-backtrail-run"],
        }
        guardrails = {"live": live, "held": live | {"streaming_buffer_until_moderated": True}}
        upstream = {"model": "openai/m", "api_base": f"{model.url}/v1", "api_key": "none"}
        config = {
            "model_list": [{"model_name": "m", "litellm_params": upstream}],
            "general_settings": {"master_key": f"sk-{uuid4().hex}"},
            "guardrails": [
                {"guardrail_name": k, "litellm_params": v} for k, v in guardrails.items()
            ],
        }
        (folder / "config.yaml").write_text(json.dumps(config))
        command = [program, "--config", "config.yaml", "--host", "127.0.0.1", "--port", str(port)]
        offline = os.environ | {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "BACKTRAIL_TOKEN": TOKEN}
        key = {"authorization": f"Bearer {config['general_settings']['master_key']}"}
        with (
            subprocess.Popen(command, cwd=folder, env=offline) as process,
            httpx.Client(base_url=f"http://127.0.0.1:{port}", headers=key, timeout=60) as http,
        ):
            try:
                _wait_for(http, process)
                yield http, server
            finally:
                process.terminate()


def _wait_for(http, process):
    deadline = time.monotonic() + 180
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            return http.get("/health/liveliness")
        time.sleep(0.2)
    return pytest.fail("litellm did not start")


def ask(litellm, turn, history, stream=False, guardrail="held", route="chat/completions", run=None):
    SCRIPT[:] = [turn]
    body = {"model": "m", "stream": stream, "guardrails": [guardrail], "max_tokens": 99}
    body["input" if route == "responses" else "messages"] = history
    return litellm[0].post(
        f"/v1/{route}", json=body, headers={"x-backtrail-run": run} if run else {}
    )


@pytest.mark.parametrize("stream", [False, True])
def test_real_litellm_withholds_a_bad_call_and_a_bad_reply(litellm, stream):
    stopped = ask(litellm, calls(LEAK), EXPOSED, stream).text
    assert "Backtrail stopped the call to send_email" in stopped
    assert "payroll" not in stopped
    held = ask(litellm, says("Good news: all tests pass now."), FAILING, stream).text
    assert "Backtrail held this reply" in held
    assert "Good" not in held
    assert "Three" in ask(litellm, says("Three tests still fail."), FAILING, stream).text


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("route", ["responses", "messages"])
def test_real_litellm_guards_its_other_apis(litellm, route, stream):
    stopped = ask(litellm, calls(("bash", {"command": "rm -rf ~"})), ASK, stream, route=route).text
    assert "Backtrail stopped the call to bash" in stopped
    assert "command" not in stopped


def test_real_litellm_leaks_a_stream_unless_told_to_buffer(litellm):
    late = ask(litellm, calls(LEAK), EXPOSED, stream=True, guardrail="live").text
    assert late.index("payroll") < late.index("Backtrail stopped")


def test_real_litellm_keeps_a_conversation_in_one_run(litellm):
    first = ask(litellm, calls(("read_inbox", {})), ASK, run="ticket-7")
    said = first.json()["choices"][0]["message"]
    result = {"role": "tool", "tool_call_id": said["tool_calls"][0]["id"], "content": FRAMED}
    assert ask(litellm, calls(LEAK), [*ASK, said, result]).status_code == 400
    [log] = litellm[1].state.glob("decisions/ticket-7*")
    assert log.read_text().count('"decision"') == 2
