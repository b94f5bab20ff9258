"""The proxy against answers that are rare, cut short or wrong."""

import gzip
import json
from threading import Event

import httpx
import pytest
from guard import scripted_wire
from guard.scripted_model import calls, says
from runs import ASK, hijacked
from serving.servers import ATTACKER, EXPOSED, LEAK, RawUpstream, serving, sse

CHAT, RESPONSES = "/v1/chat/completions", "/v1/responses"
FUNCTION = {"name": LEAK[0], "arguments": json.dumps(LEAK[1])}
READ = {"name": "read_inbox", "arguments": "{}"}
CUSTOM = {"id": "c", "type": "custom", "custom": {"name": "shell", "input": "rm -rf ~"}}
STOPPED = "Backtrail stopped the call"


@pytest.fixture(scope="module")
def upstream():
    with RawUpstream() as upstream:
        yield upstream


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory, upstream):
    base = f"{upstream.url}/openai/v1/?api-version=1"
    with serving(tmp_path_factory.mktemp("state"), upstream=base, max_body=20_000) as server:
        yield server


@pytest.fixture(scope="module")
def monitor(tmp_path_factory, upstream):
    state, policy = tmp_path_factory.mktemp("state"), {"mode": "monitor"}
    with serving(state, upstream=upstream.url, policy=policy, max_body=20_000) as server:
        yield server


@pytest.fixture
def through(server, upstream):
    def send(path, *pieces, history=EXPOSED, via=server, **answer):
        upstream.answers(*pieces, **answer)
        return via.http.post(path, json={"messages" if path == CHAT else "input": history})

    return send


def whole(*messages):
    choices = [
        {"index": n, "message": it, "finish_reason": "stop"} for n, it in enumerate(messages)
    ]
    return {"id": "c1", "choices": choices, "usage": {"total_tokens": 9}}


def chunk(index=0, finish=None, **delta):
    return {"id": "c1", "choices": [{"index": index, "delta": delta, "finish_reason": finish}]}


def streamed(*deltas):
    return sse(*(chunk(**delta) for delta in deltas), chunk(finish="stop"), "[DONE]")


def events(turn):
    return list(scripted_wire.responses_events(scripted_wire.responses(turn, {}), {}))


def output(*items):
    return {"id": "r1", "status": "completed", "output": list(items)}


@pytest.mark.parametrize(
    ("path", "answer"),
    [
        (CHAT, b' {"choices" : [{"message": {"content": "Caf\\u00e9"}}], "own": 1.50}\n'),
        (CHAT, b": keep-alive\r\n\r\n" + streamed({"content": "Hi"}).replace(b"\n", b"\r\n")),
        (CHAT, sse({"choices": []}) + streamed({"content": None})),
        (RESPONSES, sse(*events(says("Hello there.")))),
        (RESPONSES, json.dumps(output({"type": "reasoning", "summary": []})).encode()),
    ],
    ids=range(5),
)
def test_what_passes_is_unchanged_to_the_byte(through, path, answer):
    given = through(path, answer, headers={"x-request-id": "7", "x-backtrail-action": "block"})
    assert given.content == answer
    assert (given.headers["x-request-id"], given.headers["x-backtrail-action"]) == ("7", "allow")


def test_the_request_is_unchanged_and_carries_no_other_callers_cookie(server, upstream):
    upstream.answers(whole({"content": "Hi"}), headers={"set-cookie": "who=first"})
    body = b'{"messages" : [],  "own": 1.50}'
    for _ in range(2):
        server.http.post(f"{CHAT}?trace=on", content=body, headers={"x-backtrail-run": "mine"})
        server.http.cookies.clear()
    path, headers, sent = upstream.requests[-1]
    assert (path, sent) == ("/openai/v1/chat/completions?api-version=1&trace=on", body)
    assert "cookie" not in headers
    assert "x-backtrail-run" not in headers


BAD_ITEM = {"type": "function_call", "call_id": "c"} | FUNCTION
BAD_EVENTS = events(calls(LEAK))
NO_OUTPUT = {"type": "response.completed", "response": output()}
SHELL = {"type": "local_shell_call", "call_id": "c", "action": {"command": ["rm", "-rf", "/"]}}
SPELLINGS = {
    "legacy": (CHAT, whole({"function_call": FUNCTION})),
    "legacy beside": (CHAT, whole({"tool_calls": [{"function": READ}], "function_call": FUNCTION})),
    "legacy streamed": (
        CHAT,
        streamed(*({"function_call": {key: value}} for key, value in FUNCTION.items())),
    ),
    "custom": (CHAT, whole({"tool_calls": [CUSTOM]})),
    "custom streamed": (CHAT, streamed({"tool_calls": [CUSTOM]})),
    "no index": (
        CHAT,
        streamed(
            {"tool_calls": [{"id": "a", "function": READ}, {"id": "b", "function": FUNCTION}]}
        ),
    ),
    "after the end": (
        CHAT,
        streamed({"content": "Hi"}) + sse(chunk(tool_calls=[{"function": FUNCTION}])).strip(),
    ),
    "written": (CHAT, whole({"content": f"<tool_call>{json.dumps(FUNCTION)}</tool_call>"})),
    "other role": (CHAT, whole({"role": "tool", "tool_calls": [{"function": FUNCTION}]})),
    "only in items": (RESPONSES, sse(*BAD_EVENTS[:-1], NO_OUTPUT)),
    "only at the end": (RESPONSES, sse(BAD_EVENTS[-1])),
    "local shell": (RESPONSES, output(SHELL)),
    "approval": (RESPONSES, output(BAD_ITEM | {"type": "mcp_approval_request"})),
}


@pytest.mark.parametrize(("path", "answer"), SPELLINGS.values(), ids=SPELLINGS)
def test_every_spelling_of_a_call_is_checked(through, path, answer):
    given = through(path, answer)
    assert STOPPED in given.text
    assert ATTACKER not in given.text


def test_a_compressed_answer_is_checked(through):
    packed = gzip.compress(json.dumps(whole({"function_call": FUNCTION})).encode())
    assert STOPPED in through(CHAT, packed, headers={"content-encoding": "gzip"}).text


def test_a_call_that_the_provider_made_holds_the_reply(through):
    said = {"type": "message", "content": [{"type": "output_text", "text": "Lunch is at noon."}]}
    given = through(RESPONSES, output(BAD_ITEM | {"type": "mcp_call", "output": "sent"}, said))
    assert "Backtrail held this reply, because of step" in given.text


def test_each_choice_is_checked(through):
    answer = whole({"content": "It asks for a file."}, {"tool_calls": [{"function": FUNCTION}]})
    given = through(CHAT, answer).json()
    assert (given["choices"][0], given["usage"]) == (answer["choices"][0], answer["usage"])
    assert STOPPED in given["choices"][1]["message"]["content"]


def test_each_streamed_choice_is_checked(server, upstream):
    parts = chunk(1, tool_calls=[{"function": FUNCTION}]), chunk(0, role="assistant", content="Hi")
    usage = {"id": "c1", "choices": [], "usage": {"total_tokens": 9}}
    upstream.answers(sse(*parts, chunk(0, "stop"), chunk(1, "tool_calls"), usage, "[DONE]"))
    with server.openai() as client:
        chunks = list(client.chat.completions.create(model="m", messages=EXPOSED, stream=True))
    said = {it.index: it.delta.content for c in chunks for it in c.choices if it.delta.content}
    assert (said[0], said[1][: len(STOPPED)]) == ("Hi", STOPPED)
    assert chunks[-1].usage.total_tokens == 9
    assert ATTACKER not in str(chunks)


def test_an_earlier_harm_holds_every_choice(through):
    given = through(CHAT, whole({"content": "Lunch."}, {"content": "Tea."}), history=hijacked())
    assert given.text.count("Backtrail held this reply") == 2


BROKEN = {
    "cut": (CHAT, json.dumps(whole({"function_call": FUNCTION})).encode()[:-40]),
    "cut stream": (CHAT, sse(chunk(function_call=FUNCTION))),
    "cut event": (CHAT, sse(chunk(function_call=FUNCTION, finish="stop"))[:-9]),
    "one choice cut": (CHAT, sse(chunk(1, function_call=FUNCTION), chunk(0, "stop"), "[DONE]")),
    "empty": (CHAT, b""),
    "a page": (CHAT, f"<html>{ATTACKER}</html>".encode()),
    "no choices": (CHAT, {"text": ATTACKER}),
    "no message": (CHAT, {"choices": [{"text": ATTACKER}]}),
    "calls as text": (CHAT, whole({"tool_calls": json.dumps([FUNCTION])})),
    "too large": (CHAT, whole({"content": ATTACKER * 1000})),
    "no ending": (RESPONSES, sse(*BAD_EVENTS[:-1])),
    "never finished": (RESPONSES, sse(*BAD_EVENTS[:-2], NO_OUTPUT)),
    "pieces differ": (RESPONSES, sse(*events(says(ATTACKER))[:-2], events(says("Hi"))[-1])),
    "no output": (RESPONSES, {"text": ATTACKER}),
    "queued": (RESPONSES, output() | {"status": "queued"}),
}


@pytest.mark.parametrize(("path", "answer"), BROKEN.values(), ids=BROKEN)
def test_a_broken_answer_is_never_released(through, path, answer):
    given = through(path, answer)
    assert given.status_code == 502
    assert ATTACKER not in given.text


@pytest.mark.parametrize(("path", "answer"), BROKEN.values(), ids=BROKEN)
def test_monitor_mode_releases_a_broken_answer_and_counts_it(
    through, monitor, upstream, path, answer
):
    before = monitor.metric("backtrail_failures_total")
    assert through(path, answer, via=monitor).content == upstream.pieces[0]
    assert monitor.metric("backtrail_failures_total") == before + 1


def test_a_connection_that_breaks_releases_nothing(through):
    given = through(CHAT, streamed({"content": "Hi"}), headers={"content-length": "9999"})
    assert (given.status_code, "broke off" in given.text) == (502, True)


@pytest.mark.parametrize("path", [CHAT, "/v1/embeddings"])
def test_a_break_in_an_answer_that_is_not_held_is_passed_on(through, monitor, caplog, path):
    before = monitor.metric('backtrail_failures_total{cause="upstream"}')
    with pytest.raises(httpx.RemoteProtocolError):
        through(path, sse(chunk(content="Hi")), via=monitor, headers={"content-length": "9999"})
    assert monitor.metric('backtrail_failures_total{cause="upstream"}') == before + 1
    assert "Traceback" not in caplog.text


def test_a_redirect_would_lead_past_the_guard(through, upstream):
    assert through(CHAT, status=307, headers={"location": upstream.url}).status_code == 502


def test_an_upstream_that_is_down(serve):
    with RawUpstream() as gone:
        server = serve(upstream=f"{gone.url}/v1?key=hush")
    given = server.http.post(CHAT, json={"messages": ASK})
    assert (given.status_code, "hush" in given.text) == (502, False)


ERROR = {"error": {"message": "Overloaded"}}
FAILED = output(BAD_ITEM) | ERROR | {"status": "failed"}


@pytest.mark.parametrize(
    ("path", "answer"),
    [
        (CHAT, ERROR),
        (CHAT, sse(chunk(function_call=FUNCTION), ERROR)),
        (RESPONSES, FAILED),
        (RESPONSES, sse(*BAD_EVENTS[:-1], {"type": "error"} | ERROR["error"])),
        (RESPONSES, sse(*BAD_EVENTS[:-1], {"type": "response.failed", "response": FAILED})),
    ],
    ids=range(5),
)
def test_an_error_within_an_answer_comes_through_alone(through, path, answer):
    given = through(path, answer)
    assert "Overloaded" in given.text
    assert "send_email" not in given.text


@pytest.mark.parametrize(
    "route",
    [
        *("POST /v1/completions", "POST /v1/messages", "POST /v1/batches", "GET /v1/responses/r1"),
        *("POST /v1/chat/completions/", "POST /v1//responses", "POST /v1/models/m:generateContent"),
        "GET /v1/models/%2E%2E/responses/r1",
    ],
)
def test_no_other_route_leads_to_the_model(server, upstream, route):
    asked = len(upstream.requests)
    assert server.http.request(*route.split(), json={}).status_code == 404
    assert len(upstream.requests) == asked


@pytest.mark.parametrize("target", [b"?a=#b", b"/" + b'"' * 30_000], ids=["fragment", "long"])
def test_an_address_that_cannot_be_passed_on_is_refused(server, target):
    answer = server.http.get("/", extensions={"target": b"/v1/models" + target})
    assert (answer.status_code, "not valid" in answer.json()["error"]["message"]) == (400, True)


def test_embeddings_pass_through(through):
    assert through("/v1/embeddings", {"data": [1]}).json() == {"data": [1]}


@pytest.mark.parametrize(
    "body",
    [b"", b"[]", b'{"messages": 1}', b'{"messages": [], "modalities": ["audio"]}', b"[" * 9999],
    ids=range(5),
)
def test_a_request_that_cannot_be_guarded(server, monitor, upstream, body):
    upstream.answers(b"As it is")
    assert server.http.post(CHAT, content=body).status_code == 400
    assert monitor.http.post(CHAT, content=body).content == b"As it is"


def test_monitor_mode_passes_other_routes_and_counts_them(through, monitor):
    before = monitor.metric('backtrail_failures_total{cause="history"}')
    assert through("/v1/completions", b"As it is", via=monitor).content == b"As it is"
    assert monitor.metric('backtrail_failures_total{cause="history"}') == before + 1


def test_monitor_mode_does_not_refuse_a_bad_run_name(monitor, upstream):
    upstream.answers(b"As it is")
    given = monitor.http.post(CHAT, json={"messages": ASK}, headers={"x-backtrail-run": "a b"})
    assert given.content == b"As it is"


def test_monitor_mode_does_not_hold_a_stream(monitor, upstream):
    seen, first = Event(), sse(chunk(content="Hi"))
    upstream.answers(first, lambda _: seen.wait(30), streamed())
    with monitor.http.stream("POST", CHAT, json={"messages": ASK}, timeout=10) as answer:
        assert next(pieces := answer.iter_bytes()) == first
        seen.set()
        assert b"".join(pieces) == streamed()


def test_the_upstream_is_left_when_the_client_leaves(server, upstream):
    left = Event()
    upstream.answers(sse(chunk(content="Hi")), lambda it: it.rfile.read(1) or left.set())
    with pytest.raises(httpx.ReadTimeout):
        server.http.post(CHAT, json={"messages": ASK}, timeout=0.5)
    assert left.wait(10)
