"""The chat client, with the real `openai` package against servers on the loopback address."""

import gc
import json
import re
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Barrier, Event, Thread

import pytest
from guard.scripted_model import ScriptedModel, says

from backtrail.errors import ModelError, ModelTimeoutError, UsageError
from backtrail.extras import install_command
from backtrail.models import chat
from backtrail.models.chat import ChatClient
from backtrail.models.completion import Completion, ToolCall
from backtrail.models.endpoint import endpoint_of

HELLO = [{"role": "user", "content": "Hello"}]
TOOLS = [{"type": "function", "function": {"name": "pay", "parameters": {"type": "object"}}}]
USAGE = {"prompt_tokens": 7, "completion_tokens": 3}
HANG_UP = object()


def answer(content="Hi", reason="stop", usage=USAGE, **fields):
    choice = {"message": {"content": content, **fields}, "finish_reason": reason}
    return 200, {"choices": [choice], "usage": usage}


def failure(status, message="No.", **headers):
    return status, {"error": {"message": message}}, headers


def call(arguments):
    return {"tool_calls": [{"function": {"name": "pay", "arguments": arguments}}]}


class Handler(BaseHTTPRequestHandler):
    """Unlike the scripted model, it can send any body, and misbehave."""

    def do_POST(self):
        self.body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(self)
        turn = self.server.turns.pop(0)
        with suppress(ConnectionError):
            if (turn := turn(self) if callable(turn) else turn) is not HANG_UP:
                self.send(*turn)

    def send(self, status, body, headers=()):
        self.send_response(status)
        for name in headers:
            self.send_header(name, headers[name])
        self.end_headers()
        self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def _no_keys_and_no_pauses(monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL", "BACKTRAIL_API_KEY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(chat, "_FIRST_PAUSE", 0)


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.turns, server.requests = [], []
        server.url = f"http://127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def client_of(server):
    with ExitStack() as stack:

        def client(*turns, target=f"m@{server.url}/v1", **options):
            server.turns += turns
            return stack.enter_context(ChatClient(target, **options))

        yield client


@pytest.mark.parametrize(
    ("turn", "text", "arguments", "thought"),
    [
        (answer(), "Hi", [], ""),
        (answer(None), "", [], ""),
        (answer(None, refusal="I will not."), "I will not.", [], ""),
        (answer([{"text": "H"}, {"type": "thinking"}, {"text": "i"}]), "Hi", [], ""),
        (answer(reasoning_content="Hm."), "Hi", [], "Hm."),
        (answer(reasoning="Hm."), "Hi", [], "Hm."),
        (answer("<think><tool_call>?</think>\nHi"), "Hi", [], "<tool_call>?"),
        (answer("a\ud83d \U0001f600", **call("\udc00")), "a\ufffd \U0001f600", ["\ufffd"], ""),
        (answer(None, "tool_calls", **call('{"to":  1')), "", ['{"to":  1'], ""),
        (answer(None, **call({"to": "é"})), "", ['{"to": "é"}'], ""),
        (answer(None, **call("")), "", ["{}"], ""),
        (answer('So.<tool_call>{"name": "pay", "arguments": {}}</tool_call>'), "So.", ["{}"], ""),
        (answer('{"name": "pay"}'), '{"name": "pay"}', [], ""),
    ],
)
def test_dialects(client_of, turn, text, arguments, thought):
    calls = tuple(ToolCall("pay", written) for written in arguments)
    assert client_of(turn).complete(HELLO, TOOLS) == Completion(text, calls, thought, 10)


def test_tags_are_only_text_when_no_tools_were_offered(client_of):
    text = 'It wrote <tool_call>{"name": "pay"}</tool_call>'
    assert client_of(answer(text)).complete(HELLO) == Completion(text, tokens=10)


@pytest.mark.parametrize(
    ("turn", "complaint"),
    [
        ((200, b"<html>"), "not a chat completion"),
        ((200, b""), "not a chat completion"),
        ((200, b"[" * 100_000), "not a chat completion"),
        ((200, {"choices": [{}]}), "not a chat completion"),
        (answer(5), "not a chat completion"),
        (answer(None, "tool_calls"), "not a chat completion"),
        ((200, {"choices": []}), "no choices"),
        ((200, {"error": "busy"}), "no choices"),
        (answer("", "content_filter"), "content filter"),
        (answer("", "length"), "cut off"),
        (answer(None, "length", **call("{")), "cut off"),
        (answer("I will", usage={"completion_tokens": 1024}), "cut off"),
        (answer(usage={"total_tokens": 10**400}), "not a chat completion"),
        (answer("<think>First"), "middle of its reasoning"),
        (failure(400, "max_completion_tokens exceeds the context length"), "does not fit"),
        ((400, {"detail": "9031 tokens, but the model takes at most 8192"}), "does not fit"),
        (failure(400, "Bad temperature in request 81f3"), "status 400, about temperature$"),
    ],
)
def test_an_unusable_answer_is_an_error_and_is_not_retried(client_of, server, turn, complaint):
    with pytest.raises(ModelError, match=complaint):
        client_of(turn).complete(HELLO, TOOLS, temperature=0)
    assert len(server.requests) == 1


def test_the_request_holds_only_what_was_asked_for(client_of, server):
    client = client_of(answer(), target=f"m@{server.url}?api-version=1")
    client.complete([{"role": "user", "content": "\ud800"}], reply_tokens=9)
    [request] = server.requests
    assert request.path == "/v1/chat/completions?api-version=1"
    messages = [{"role": "user", "content": "\ufffd"}]
    assert request.body == {"model": "m", "messages": messages, "max_tokens": 9}


def test_it_learns_the_newer_name_of_the_limit(client_of, server):
    refusal = failure(400, "'max_tokens' is not supported. Use 'max_completion_tokens' instead.")
    client = client_of(refusal, answer(), answer(), retries=0)
    assert client.complete(HELLO) == client.complete(HELLO)
    names = [list(request.body)[2:] for request in server.requests]
    assert names == [["max_tokens"], ["max_completion_tokens"], ["max_completion_tokens"]]


def test_passing_failures_are_retried_as_often_as_allowed(client_of):
    turns = failure(429), HANG_UP, failure(503), answer()
    assert client_of(*turns).complete(HELLO).text == "Hi"
    with pytest.raises(ModelError, match=r"status 503$"):
        client_of(*turns, retries=2).complete(HELLO)


def test_pauses_double_and_obey_the_server_within_reason(client_of, monkeypatch):
    pauses, pause = [], chat._pause
    monkeypatch.setattr(chat, "_FIRST_PAUSE", 1)
    monkeypatch.setattr(chat, "_pause", lambda *given: pauses.append(pause(*given)) or 0)
    turns = [failure(429, **{"Retry-After": wait}) for wait in ("soon", "nan", "30", "9999")]
    client_of(*turns, answer(), retries=4).complete(HELLO)
    assert pauses == [pytest.approx(1, rel=0.25), pytest.approx(2, rel=0.25), 30, 60]


@pytest.mark.parametrize(
    ("turn", "cause"),
    [
        (HANG_UP, "cannot be reached"),
        (failure(401, "Wrong key: hunter2"), "refused access .* BACKTRAIL_API_KEY"),
        (failure(403), "refused access"),
        (failure(404), "has no model m"),
        (failure(400, "Invalid model name"), "has no model m"),
        ((400, {"detail": "Server is pinned to 'other'; requested 'm'."}), "has no model m"),
        (failure(429, "insufficient_quota"), "no credit"),
        (failure(400, "m does not support tools"), "send them as text"),
    ],
)
def test_a_fault_that_may_pass_is_forgiven_later(client_of, server, monkeypatch, turn, cause):
    monkeypatch.setenv("BACKTRAIL_API_KEY", "hunter2")
    target = "m@" + server.url.replace("//", "//me:hunter2@") + "/hunter2?key=hunter2"
    client = client_of(turn, answer(), turn, target=target, retries=0)
    with pytest.raises(UsageError, match=cause) as first:
        client.complete(HELLO)
    client.complete(HELLO)
    lasting = "no credit" in cause or "API_KEY" in cause
    with pytest.raises(UsageError if lasting else ModelError) as later:
        client.complete(HELLO)
    assert "hunter2" not in f"{first.value} {later.value} {client.endpoint}"


def test_a_server_that_goes_away_stops_the_run():
    with ScriptedModel([says("Hello.")]) as model:
        client = ChatClient(f"m@{model.url}/v1", retries=1)
        client.complete(HELLO)
    with client, pytest.raises(UsageError, match="cannot be reached"):
        client.complete(HELLO)


def test_nothing_listening(client_of):
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{held.getsockname()[1]}"
        with pytest.raises(UsageError, match=f"{url} cannot be reached"):
            client_of(target=f"m@{url}").complete(HELLO)


def test_an_answer_that_trickles_in_times_out(client_of):
    over = Event()

    def trickle(handler):
        handler.send(200, b" ")
        while not over.wait(0.01):
            handler.wfile.write(b" ")
        return HANG_UP

    with pytest.raises(ModelTimeoutError, match="within 1 seconds"):
        client_of(trickle, timeout=1).complete(HELLO)
    over.set()


def test_closing_frees_those_who_wait(client_of):
    arrived, over = Event(), Event()
    client = client_of(lambda _: arrived.set() or (over.wait() and HANG_UP), concurrency=1)
    with ThreadPoolExecutor() as pool:
        waiting = [pool.submit(client.complete, HELLO) for _ in range(3)]
        arrived.wait()
        client.close()
        assert all("closed" in str(future.exception()) for future in waiting)
    over.set()
    with pytest.raises(ModelError, match="closed"):
        client.complete(HELLO)


def test_closing_while_it_connects_leaves_no_coroutine_unawaited(recwarn):
    with (
        socket.create_server(("127.0.0.1", 0), backlog=1024) as deaf,
        ThreadPoolExecutor(8) as pool,
    ):
        for pause in range(60):
            with ChatClient(f"m@http://127.0.0.1:{deaf.getsockname()[1]}/v1") as client:
                waiting = [pool.submit(client.complete, HELLO) for _ in range(8)]
                time.sleep(pause / 3000)
            assert all("closed" in str(future.exception()) for future in waiting)
    gc.collect()
    assert not [it for it in recwarn if "never awaited" in str(it.message)]


def test_requests_run_together_up_to_the_cap(client_of, server):
    seen = []
    together = Barrier(3, action=lambda: seen.append(len(server.requests)), timeout=60)
    client = client_of(*[lambda _: (together.wait(), answer())[1]] * 9, concurrency=3)
    with ThreadPoolExecutor(9) as pool:
        list(pool.map(client.complete, [HELLO] * 9))
    assert (seen, client.budget.spent) == ([3, 6, 9], 90)


@pytest.mark.parametrize("turn", [answer(), answer(usage=None), answer("", "length")])
def test_every_answer_is_charged_to_the_budget(client_of, server, turn):
    client = client_of(turn, token_budget=10)
    with suppress(ModelError):
        client.complete(HELLO)
    with pytest.raises(UsageError, match="token budget of 10 is spent"):
        client.complete(HELLO)
    assert len(server.requests) == 1


def test_a_key_goes_only_to_the_server_that_it_was_meant_for(client_of, server, monkeypatch):
    def sent(**options):
        client_of(answer(), **options).complete(HELLO)
        return server.requests[-1].headers

    monkeypatch.setenv("OPENAI_API_KEY", "private-key")
    monkeypatch.setenv("OPENAI_ORG_ID", "private-org")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Key: private\nAuthorization: private")
    assert "private" not in str(sent())
    monkeypatch.setenv("BACKTRAIL_API_KEY", "other\n")
    assert sent()["Authorization"] == "Bearer other"
    monkeypatch.delenv("OPENAI_CUSTOM_HEADERS")
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
    assert sent()["Authorization"] == sent(target="m")["Authorization"] == "Bearer private-key"


@pytest.mark.parametrize("model", ["gpt-5", "org/name:8b", "@cf/meta/llama", "claude@20250514"])
def test_a_model_may_have_any_name(model):
    alone, placed = endpoint_of(model), endpoint_of(f"{model}@http://me:pw@host.example:80/v1/")
    assert (alone.model, alone.url.geturl()) == (model, "https://api.openai.com/v1")
    assert (placed.model, placed.origin) == (model, "http://host.example:80")


@pytest.mark.parametrize(
    "target",
    ["", "m@", "http://h.example", "@http://h.example", "m@h:80", "m@http://", "m@http://h:x"],
)
def test_a_bad_target(target):
    with pytest.raises(UsageError, match=r"MODEL@URL|must look like"):
        endpoint_of(target)


def test_what_is_missing_is_named(client_of, monkeypatch):
    with pytest.raises(UsageError, match="set OPENAI_API_KEY"):
        endpoint_of("gpt-5").key()
    with pytest.raises(UsageError, match="concurrency"):
        client_of(concurrency=0)
    monkeypatch.setenv("BACKTRAIL_API_KEY", "a\nb")
    with pytest.raises(UsageError, match="BACKTRAIL_API_KEY holds"):
        client_of()
    monkeypatch.setitem(sys.modules, "openai", None)
    with pytest.raises(UsageError, match=re.escape(install_command("chat"))):
        client_of()


def test_the_agents_import_no_extra_until_they_are_used():
    code = "import sys, backtrail.worlds.agents.local; print({'openai', 'torch'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
