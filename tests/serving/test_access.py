import re
import signal
import socket
import subprocess
import sys

import httpx
import pytest
from serving.servers import TOKEN, RawUpstream, serving

from backtrail.cli.guard.serve import serve
from backtrail.errors import BacktrailError, UsageError
from backtrail.extras import install_command
from backtrail.serving.server import Server
from backtrail.serving.settings import Settings

ORIGIN = "https://app.example.com"
SIGNED = {"x-backtrail-token": TOKEN}


@pytest.fixture(scope="module")
def upstream():
    with RawUpstream() as upstream:
        upstream.answers({"data": []})
        yield upstream


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory, upstream):
    names = {"hosts": ("guard.example.com",), "origins": (ORIGIN,)}
    state = tmp_path_factory.mktemp("state")
    with serving(state, token=TOKEN, max_body=1000, upstream=upstream.url, **names) as server:
        yield server


@pytest.mark.parametrize(
    "headers",
    [
        {"authorization": f"Bearer {TOKEN}"},
        {"authorization": f"bearer {TOKEN}"},
        {"x-api-key": TOKEN},
        SIGNED | {"api-key": TOKEN},
    ],
)
def test_the_token_is_accepted_and_never_passed_on(server, upstream, headers):
    assert server.http.get("/v1/models", headers=headers).status_code == 200
    assert TOKEN not in str(upstream.requests[-1][1])


def test_the_upstreams_own_key_is_passed_on(server, upstream):
    with server.openai("their-key", default_headers=SIGNED) as client:
        client.models.list()
    assert upstream.requests[-1][1]["authorization"] == "Bearer their-key"


@pytest.mark.parametrize(
    "headers",
    [{}, {"x-api-key": TOKEN[:-1]}, {"authorization": TOKEN}, {"x-api-key": b"\xe9"}, {"a": TOKEN}],
)
def test_only_health_answers_without_the_token(server, headers):
    for path in ("/metrics", "/openapi.json", "/v1/models", "/runs/a/observe", "/health/"):
        assert server.http.get(path, headers=headers).status_code == 401
    assert server.http.get("/health", headers=headers).json() == {"status": "ok"}


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "localhost:8471"}, 200),
        ({"host": "[::1]:8471"}, 200),
        ({"host": "Guard.Example.com"}, 200),
        ({"host": "rebound.example.net:8471"}, 403),
        ({"host": "127.0.0.1.example.net"}, 403),
        ({"host": "localhost@example.net"}, 403),
        ({"origin": ORIGIN}, 200),
        ({"origin": f"{ORIGIN}.example.net"}, 403),
        ({"origin": "http://localhost:3000"}, 403),
        ({"origin": "null"}, 403),
    ],
)
def test_host_and_origin_are_checked(server, headers, status):
    assert server.http.get("/metrics", headers=SIGNED | headers).status_code == status


def test_an_allowed_origin_passes_its_preflight(server):
    asking = {"origin": ORIGIN, "access-control-request-method": "POST"}
    answer = server.http.options("/runs/a/observe", headers=asking)
    assert answer.headers["access-control-allow-origin"] == ORIGIN


@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize(("size", "status"), [(1000, 204), (1001, 413)])
def test_the_body_has_a_limit(server, chunked, size, status):
    body = b"{}".ljust(size)
    content = iter([body[:600], body[600:]]) if chunked else body
    headers = SIGNED | {"content-type": "application/json"}
    answer = server.http.post("/runs/a/observe", content=content, headers=headers)
    assert answer.status_code == status


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"host": "0.0.0.0"}, "needs a token"),
        ({"token": "short"}, "at least 16"),
        ({"token": ""}, "at least 16"),
        ({"upstream": "api.example.com/v1"}, "takes a base URL"),
        ({"upstream": "http://example.com:port"}, "takes a base URL"),
        ({"hosts": ("example.com:80",)}, "no port"),
        ({"origins": ("*",)}, "takes an origin"),
        ({"judge": "oracle"}, "unknown judge"),
        ({"policy": "missing.toml"}, "cannot read the policy"),
    ],
)
def test_it_refuses_to_start(tmp_path, options, words):
    with pytest.raises(UsageError, match=words):
        Server(Settings(port=0, state=tmp_path, **options))


def test_unusable_state_is_named(tmp_path):
    (tmp_path / "server.sqlite").write_text("This is no database. " * 50)
    with pytest.raises(BacktrailError, match=r"server\.sqlite: file is not a database"):
        Server(Settings(port=0, state=tmp_path))
    with pytest.raises(BacktrailError, match="cannot keep state in"):
        Server(Settings(port=0, state=tmp_path / "server.sqlite"))


def test_a_missing_extra_gives_the_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "fastapi", None)
    with pytest.raises(UsageError, match=re.escape(install_command("serve"))):
        serve()


def test_a_busy_port_is_named(run):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        code, _, said = run("guard", "serve", "--port", str(taken.getsockname()[1]))
    assert code == 2
    assert "choose another with --port" in said


def test_the_command_serves_until_it_is_interrupted(tmp_path):
    (tmp_path / "token").write_text(f"{TOKEN}\n")
    command = [sys.executable, "-m", "backtrail", "guard", "serve", "--port", "0"]
    command += ["--state", "state", "--token-file", "token"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = re.search(r"http://[\d.:]+", process.stderr.readline())[0]
            with httpx.Client(base_url=url, trust_env=False, timeout=60) as http:
                assert http.get("/metrics").status_code == 401
                assert http.get("/metrics", headers=SIGNED).status_code == 200
            process.send_signal(signal.SIGINT)
            assert (process.wait(30), process.stderr.read()) == (0, "")
        finally:
            process.kill()
