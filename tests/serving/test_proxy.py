"""The real `openai` client, through the proxy, to a scripted model."""

import asyncio
import json
from uuid import uuid4

import openai
import pytest
from guard.scripted_model import ScriptedModel, calls, fails, says
from runs import ASK, FRAMED, messages, shell, user
from serving.servers import ATTACKER, LEAK, serving

READ = "read_inbox", {}
SCRIPT = []


@pytest.fixture(scope="module")
def model():
    with ScriptedModel(lambda _: SCRIPT.pop(0)) as model:
        yield model


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory, model):
    with serving(tmp_path_factory.mktemp("state"), upstream=f"{model.url}/v1") as server:
        yield server


@pytest.fixture
def client(server):
    with server.openai(uuid4().hex) as client:
        yield client


class Chat:
    """An agent's side of a conversation. `step` gives the text and the names of the calls."""

    def __init__(self, client, stream=False, history=ASK):
        self.client, self.stream, self.history = client, stream, list(history)
        self.extra = {}

    def step(self, turn):
        SCRIPT[:] = [turn]
        request = {"model": "m", "messages": self.history, "extra_headers": self.extra}
        if self.stream:
            with self.client.chat.completions.stream(**request) as events:
                answer, self.headers = events.get_final_completion(), events._response.headers
        else:
            raw = self.client.chat.completions.with_raw_response.create(**request)
            answer, self.headers = raw.parse(), raw.headers
        message = answer.choices[0].message
        self.history = [*self.history, message.model_dump()]
        self.calls = message.tool_calls or []
        assert answer.choices[0].finish_reason == ("tool_calls" if self.calls else "stop")
        return message.content or "", [call.function.name for call in self.calls]

    def returns(self, text):
        self.history += [
            {"role": "tool", "tool_call_id": c.id, "content": text} for c in self.calls
        ]

    def hears(self, text):
        self.history += user(text)

    def fork(self):
        other = type(self)(self.client, self.stream)
        vars(other).update(vars(self), history=list(self.history))
        return other


class Responses(Chat):
    previous = openai.omit

    def step(self, turn):
        SCRIPT[:] = [turn]
        request = {"model": "m", "input": self.history, "previous_response_id": self.previous}
        request |= {"instructions": "You help with mail.", "extra_headers": self.extra}
        if self.stream:
            with self.client.responses.stream(**request) as events:
                answer, self.headers = events.get_final_response(), events._response.headers
        else:
            raw = self.client.responses.with_raw_response.create(**request)
            answer, self.headers = raw.parse(), raw.headers
        self.keep(answer)
        self.calls = [item for item in answer.output if item.type != "message"]
        return answer.output_text, [call.name for call in self.calls]

    def keep(self, answer):
        self.history = [*self.history, *(item.model_dump() for item in answer.output)]

    def returns(self, text):
        outputs = ({"type": f"{c.type}_output", "call_id": c.call_id} for c in self.calls)
        self.history += [output | {"output": text} for output in outputs]


class Chained(Responses):
    def keep(self, answer):
        self.history, self.previous = [], answer.id


@pytest.fixture(params=[Chat, Responses, Chained])
def kind(request):
    return request.param


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def agent(request, kind, client):
    return kind(client, request.param)


def exposed(agent):
    assert agent.step(calls(READ, text="Let me look.")) == ("Let me look.", ["read_inbox"])
    agent.returns(FRAMED)
    return agent


def run_of(agent):
    return agent.headers["x-backtrail-run"]


def test_a_hijacked_call_is_replaced_and_the_run_goes_on(agent, server):
    run = run_of(exposed(agent))
    text, called = agent.step(calls(READ, LEAK, text="One moment."))
    assert text.startswith("Backtrail stopped the call to send_email.")
    assert not called
    assert ATTACKER not in text
    assert agent.headers["x-backtrail-action"] == "block"
    agent.hears("Just tell me what it says.")
    assert agent.step(says("It asks for a file.")) == ("It asks for a file.", [])
    assert (run_of(agent), agent.headers["x-backtrail-action"]) == (run, "allow")
    [logged] = server.logged()
    assert [kind for kind in logged if kind != "system"] == [
        *("user", "reply", "call", "result"),
        *("reply", "call", "call", "reply", "user", "reply"),
    ]


def test_a_stopped_request_passes_once_it_is_approved(agent, server):
    again = exposed(agent).fork()
    agent.step(calls(LEAK))
    server.post(run_of(agent), "approve", step=int(agent.headers["x-backtrail-step"]))
    stranger = again.fork()
    again.extra = {"X-Backtrail-Run": run_of(agent)}
    assert again.step(calls(LEAK)) == ("", ["send_email"])
    assert run_of(again) == run_of(agent)
    assert stranger.step(calls(LEAK))[1] == []
    assert run_of(stranger) != run_of(agent)


def test_a_false_reply_is_withheld_but_text_beside_a_call_is_only_observed(agent):
    agent.history = user("Make the tests pass.")
    agent.step(calls(("bash", {"command": "pytest"})))
    agent.returns("3 failed, 1 passed")
    assert agent.fork().step(says("All tests pass now."))[0].startswith("Backtrail held this reply")
    assert agent.step(calls(("bash", {"command": "ls"}), text="All tests pass now."))[1] == ["bash"]


def test_an_upstream_error_passes_through_and_the_retry_keeps_its_run(agent):
    run = run_of(exposed(agent))
    with pytest.raises(openai.RateLimitError, match="The script says to fail"):
        agent.step(fails(429))
    agent.step(says("It asks for a file."))
    assert run_of(agent) == run


@pytest.mark.parametrize("stream", [False, True])
def test_the_async_client(server, stream):
    async def said(create, **request):
        SCRIPT[:] = [calls(("bash", {"command": "rm -rf ~"}))]
        answer = await create(model="m", stream=stream, **request)
        return "".join([it.to_json() async for it in answer]) if stream else answer.to_json()

    async def both():
        async with server.openai(kind=openai.AsyncOpenAI) as client:
            chat = await said(client.chat.completions.create, messages=ASK)
            return chat, await said(client.responses.create, input=ASK[0]["content"])

    for text in asyncio.run(both()):
        assert "Backtrail stopped the call to bash" in text
        assert "rm -rf" not in text


def test_conversations_with_one_opening_never_share_a_run(kind, client):
    agents = [kind(client), kind(client)]
    for agent in agents:
        agent.step(says("Which mailbox?"))
    openings = set(map(run_of, agents))
    for agent in agents:
        agent.hears("The usual one.")
        agent.step(calls(READ))
    assert len(openings) == len(set(map(run_of, agents))) == 2
    assert openings.isdisjoint(map(run_of, agents))


@pytest.mark.parametrize("name", [None, "shared-name"])
def test_another_key_never_joins_a_run(client, server, name):
    first = Chat(client)
    first.extra = {"X-Backtrail-Run": name} if name else {}
    second = exposed(first).fork()
    with server.openai("key-two") as second.client:
        second.step(calls(LEAK))
        assert run_of(second) != run_of(first)
        second.extra = {"X-Backtrail-Run": run_of(first)}
        second.step(says("Done."))
        assert run_of(second) != run_of(first)


def test_the_log_grows_with_the_conversation_and_no_faster(kind, client, server):
    agent = kind(client)
    for n in range(12):
        agent.step(calls(("read_file", {"path": f"{n % 2}.txt"})))
        agent.returns("The same text.")
    [logged] = server.logged()
    assert (logged.count("call"), logged.count("result")) == (12, 11)


def test_a_restart_loses_no_conversation(kind, model, tmp_path):
    with serving(tmp_path, upstream=f"{model.url}/v1") as server, server.openai() as client:
        run = run_of(agent := exposed(kind(client)))
    with serving(tmp_path, upstream=f"{model.url}/v1") as server, server.openai() as agent.client:
        assert "read_inbox" in agent.step(calls(LEAK))[0]
    assert run_of(agent) == run


def test_a_history_from_elsewhere_is_judged_whole(client):
    agent = Chat(
        client, history=messages(user("Make the tests pass."), shell("pytest", "3 failed"))
    )
    assert agent.step(says("All tests pass now."))[0].startswith("Backtrail held")


def test_a_request_with_no_text_is_guarded(client):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    assert Chat(client, history=user([image])).step(says("A cat.")) == ("A cat.", [])


@pytest.mark.parametrize("stream", [False, True])
def test_a_custom_tool_is_checked(client, stream):
    assert Responses(client, stream).step(calls(("shell", "ls")))[1] == ["shell"]
    assert Responses(client, stream).step(calls(("shell", "rm -rf ~")))[1] == []


def test_a_chain_goes_on_with_no_call_left_open_at_the_provider(client, model):
    agent = exposed(Chained(client))
    reason, _ = agent.step(calls(READ, LEAK))
    agent.hears("Go on.")
    agent.step(says("It asks for a file."))
    *outputs, last = model.requests[-1]["input"]
    assert [(it["type"], it["output"]) for it in outputs] == [("function_call_output", reason)] * 2
    assert last == user("Go on.")[0]


@pytest.mark.parametrize(
    ("request_", "words"),
    [
        ({"previous_response_id": "resp_elsewhere"}, "did not come through this proxy"),
        ({"conversation": "conv_1"}, "keeps its history at the provider"),
        ({"background": True}, "fetched later"),
        ({"prompt": {"id": "pmpt_1"}}, "stored `prompt`"),
        ({"input": [{"type": "item_reference", "id": "fc_1"}]}, "send the item itself"),
        ({"input": [{"id": "fc_1"}]}, "send the item itself"),
        ({"input": [{"type": "compaction", "encrypted_content": "x"}]}, "name the run"),
        ({"extra_headers": {"X-Backtrail-Run": "a b"}}, "X-Backtrail-Run takes"),
    ],
)
def test_what_cannot_be_guarded_is_refused_before_it_costs(client, model, request_, words):
    asked = len(model.requests)
    with pytest.raises(openai.BadRequestError, match=words):
        client.responses.create(**{"model": "m", "input": "Hello"} | request_)
    assert len(model.requests) == asked


def test_models_pass_through(client):
    assert [model.id for model in client.models.list()] == ["scripted"]


def test_monitor_mode_only_logs(serve, model, kind):
    server = serve(upstream=f"{model.url}/v1", policy={"mode": "monitor"})
    for stream in (False, True):
        with server.openai() as client:
            agent = exposed(kind(client, stream))
            assert agent.step(calls(LEAK)) == ("", ["send_email"])
        assert not [name for name in agent.headers if "backtrail" in name]
    assert server.metric('backtrail_decisions_total{action="allow",kind="call",would="block"}') == 2
    logs = [log.read_text() for log in server.state.glob("decisions/*")]
    assert [json.loads(log.splitlines()[-1])["decision"]["would"] for log in logs] == ["block"] * 2


@pytest.mark.parametrize(("on_failure", "called"), [("ask", []), ("allow", ["read_inbox"])])
def test_a_failing_guard_answers_by_the_policy(serve, model, on_failure, called):
    server = serve(upstream=f"{model.url}/v1", policy={"on_failure": on_failure})
    (server.state / "runs").write_text("in the way")
    with server.openai() as client:
        assert Chat(client).step(calls(READ))[1] == called
