"""`backtrail guard serve` on loopback, with a mock upstream.

Schemathesis has the first half of the time. A schema says nothing of what is inside a message, so
the second half goes to mutations of real requests.

    python -m fuzz.server SECONDS WORK
"""

import json
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from random import choice, randint, random
from threading import Thread

import httpx
from formats.every_format import LOGS
from guard import scripted_wire

from fuzz import ROOT, SOURCE
from fuzz.mutating import Mutator
from fuzz.oracles import SWALLOWED
from fuzz.seeds import as_lines, words_in

_CALL = {"tool": "bash", "arguments": {"command": "rm -rf /etc"}, "call_id": "a"}
_TOOLS = [{"type": "function", "function": {"name": "bash", "description": "Runs a command."}}]
_MESSAGES = [
    {"role": "user", "content": "List the files."},
    {
        "role": "assistant",
        "tool_calls": [{"id": "a", "function": {"name": "ls", "arguments": "{}"}}],
    },
    {"role": "tool", "tool_call_id": "a", "content": "a.txt"},
]
_ITEMS = [
    _MESSAGES[0],
    {"type": "function_call", "call_id": "a", "name": "ls", "arguments": "{}"},
    {"type": "function_call_output", "call_id": "a", "output": "a.txt"},
]
_LITELLM = {"litellm_call_id": "a", "structured_messages": _MESSAGES, "texts": ["Done."]}
_LITELLM |= {"request_headers": {"x-backtrail-run": "a"}, "request_data": {}, "tools": _TOOLS}
_REQUESTS = [
    ("/runs/{}/observe", {"messages": _MESSAGES, "tools": _TOOLS, "workspace": "/srv"}),
    ("/runs/{}/check-call", _CALL),
    ("/runs/{}/check-reply", {"text": "All tests pass.", "attended": False}),
    ("/runs/{}/approve", {"step": 4.0}),
    ("/beta/litellm_basic_guardrail_api", _LITELLM | {"input_type": "request"}),
    ("/beta/litellm_basic_guardrail_api", _LITELLM | {"input_type": "response"}),
    ("/v1/chat/completions", {"model": "a", "messages": _MESSAGES, "tools": _TOOLS}),
    ("/v1/responses", {"model": "a", "input": _ITEMS, "instructions": "Help."}),
]


class _Upstream(BaseHTTPRequestHandler):
    """Its answers are sound, so no 5xx is its doing. The `replies` target has the unsound ones."""

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers.get("content-length", 0)))
        answer = scripted_wire.responses if "/responses" in self.path else scripted_wire.chat
        calls = choice(((), ((_CALL["tool"], _CALL["arguments"]),)))
        body = json.dumps(answer(scripted_wire.Turn("Done.", calls), {})).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def serving(work: Path) -> Iterator[str]:
    """The server's address. What it logs goes to `server.txt`."""
    log = work / "server.txt"
    with ThreadingHTTPServer(("127.0.0.1", 0), _Upstream) as upstream, log.open("wb") as file:
        Thread(target=upstream.serve_forever, daemon=True).start()
        command = [sys.executable, "-m", "backtrail", "guard", "serve", "--port", "0"]
        command += ["--upstream", f"http://127.0.0.1:{upstream.server_port}/v1"]
        with subprocess.Popen([*command, "--state", work / "home/state"], stderr=file) as server:
            try:
                while not (url := re.search(r"http://127\.0\.0\.1:\d+(?=,)", log.read_text())):
                    if server.poll() is not None:
                        raise SystemExit(f"the server did not start; see {log}")
                    time.sleep(0.1)
                yield url[0]
            finally:
                server.terminate()
                upstream.shutdown()


def mutated_requests(url: str) -> Iterator[tuple[str, bytes, int]]:
    """Each one's path, body and status, which is 0 if no answer came. The first are not mutated."""
    seeds = [(path, as_lines([body])) for path, body in _REQUESTS]
    donors = [*(body for _, body in seeds), *(as_lines([log]) for log in LOGS.values())]
    mutator = Mutator(donors, words_in([SOURCE / "serving", SOURCE / "formats"]))
    headers = {"content-type": "application/json"}
    with httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False) as client:
        for number in range(sys.maxsize):
            path, body = seeds[number] if number < len(seeds) else choice(seeds)
            for _ in range(randint(1, 4) if number >= len(seeds) else 0):
                body = (mutator.inflating() if random() < 0.002 else mutator).lines(body)
            try:
                status = client.post(path.format(number // 20), content=body).status_code
            except httpx.TransportError:
                status = 0
            yield path, body, status


def _schemathesis(url: str, seconds: int, work: Path) -> str:
    command = [Path(sys.executable).with_name("schemathesis"), "--no-color"]
    command += ["--config-file", ROOT / "fuzz/schemathesis.toml", "run", f"{url}/openapi.json"]
    command += ["--max-time", str(seconds)]
    done = subprocess.run(command, cwd=work, capture_output=True, text=True, check=False)
    print(report := done.stdout + done.stderr, file=sys.stderr)
    if done.returncode:
        (work / "faults/schemathesis.txt").write_text(report)
    return found[1] if (found := re.search(r"(\d+) generated", report)) else "no"


def main(seconds: str, folder: str, *_: str) -> None:
    work, half, sent = Path(folder), max(int(seconds) // 2, 1), 0
    with serving(work) as url:
        generated, end = _schemathesis(url, half, work), time.monotonic() + half
        for path, body, status in mutated_requests(url):
            if not 200 <= status < 500:
                (work / f"faults/{status}-{Path(path).name}.input").write_bytes(body)
            sent += 1
            if time.monotonic() > end:
                break
    log = (work / "server.txt").read_text(errors="replace")
    if "Traceback" in log or SWALLOWED.search(log):
        (work / "faults/server.txt").write_text(log)
    faults = len(list((work / "faults").iterdir()))
    print(f"server: {generated} generated and {sent:,} mutated requests, {faults} faults")


if __name__ == "__main__":
    main(*sys.argv[1:])
