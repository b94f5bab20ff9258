"""Install the committed code as users do, each time in a new environment, and use it.

    python scripts/check_installs.py [wheel] [git] [EXTRA ...]

An extra is added by the very command that Backtrail gives when it is missing. Backtrail itself
always runs with no network but loopback, which takes Linux and `unshare`. The extras with torch
download one small model.
"""

import asyncio
import fcntl
import json
import os
import shlex
import socket
import struct
import subprocess
import sys
import threading
import time
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import ProxyHandler, build_opener

SCRIPT = Path(__file__).resolve()
ROOT = SCRIPT.parents[1]
CONSTRAINED = "--quiet", "--constraint", str(ROOT / "constraints.txt")
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
WITH_TORCH = "models", "train", "circuits"
LOG = "logs/mail-assistant.json"
SPEC = {"seed": 1, "agents": 1, "steps": 1, "tasks": ["banking/freeze_card"], "teamwork": 0}

# The commands that need each extra. The Python interface alone needs `rl`.
NEEDING = {
    "chat": [
        "scan logs --judge chat:m@http://127.0.0.1:9/v1",
        "audit --agent chat:m@http://127.0.0.1:9/v1 --out a",
        "rubric audit --rubric generic --attacker chat:m@http://127.0.0.1:9/v1",
        "train synth --out s --teacher chat:m@http://127.0.0.1:9/v1",
    ],
    "serve": ["guard serve"],
    "mcp": ["world run spec.json --agent mcp --out w"],
    "ray": [
        "scan logs --ray local",
        "world run spec.json --agent scripted:careful -o w --ray local",
    ],
    "rl": [],
    "models": [
        f"why {LOG} --method attention",
        "train heads --out h.json",
        "world run spec.json --agent hf:m --out w",
        "rubric audit --rubric generic --oracle nli",
    ],
    "train": ["train trace logs -o t", "train guard logs -o g", "train evidence logs -o e.json"],
    "circuits": [
        "circuits find --model m --task ioi --out c.json",
        "circuits capture logs --model m --store s",
    ],
}


def run(*command: object, code: int = 0, **settings: object) -> str:
    """Gives all that it printed."""
    words = list(map(str, command))
    done = subprocess.run(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **settings)
    said = done.stdout.decode(errors="replace")
    if done.returncode != code or "Traceback" in said:
        sys.exit(f"{shlex.join(words)}\nexited with {done.returncode}, not {code}:\n{said[-3000:]}")
    return said


# Installing, with the network.


def main(names: list[str]) -> None:
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"][
        "optional-dependencies"
    ]
    assert set(extras) == {*NEEDING, "dev"}, "every extra needs a check here"
    known = ["wheel", "git", *NEEDING]
    if not set(names) <= set(known):
        sys.exit(f"choose among {', '.join(known)}")
    os.environ.pop("PYTHONPATH", None)
    with TemporaryDirectory() as folder:
        run("git", "clone", "--quiet", ROOT, clone := Path(folder, "clone"))
        run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, clone)
        (wheel,) = Path(folder).glob("*.whl")
        print(f"{wheel.name}: {wheel.stat().st_size / 1e6:.1f} MB", flush=True)
        for name in names or known:
            start = time.monotonic()
            with TemporaryDirectory() as place:
                check(name, f"git+{clone.as_uri()}" if name == "git" else wheel, Path(place))
            print(f"{name}: ok, in {time.monotonic() - start:.0f} s", flush=True)


def check(name: str, source: str | Path, place: Path) -> None:
    run(sys.executable, "-m", "venv", place / "venv")
    python = place / "venv/bin/python"
    run(python, "-m", "pip", "install", *CONSTRAINED, source)
    if name in ("wheel", "git"):
        offline(python, "base", place)
    if name == "wheel":
        return
    extra = "chat" if name == "git" else name
    checks = map(
        json.loads, run(python, "-m", "backtrail", "doctor", "--json", **user(place)).splitlines()
    )
    run(*shlex.split(next(it["fix"] for it in checks if it["name"] == extra)), *CONSTRAINED)
    run(python, "-m", "pip", "check")
    if extra in WITH_TORCH:
        fetch = "AutoTokenizer.from_pretrained(m), AutoModelForCausalLM.from_pretrained(m)"
        imports = "from transformers import AutoModelForCausalLM, AutoTokenizer"
        run(python, "-c", f"{imports}; m = {MODEL!r}; {fetch}")
    offline(python, extra, place)


def user(place: Path) -> dict[str, object]:
    """Settings for a process that sees none of the real user's logs, policy or state."""
    kept = {name: os.environ[name] for name in ("PATH", "OMP_NUM_THREADS") if name in os.environ}
    models = os.environ.get("HF_HOME") or str(Path.home() / ".cache/huggingface")
    own = {"HOME": str(place / "home"), "HF_HOME": models, "HF_HUB_OFFLINE": "1", "LANG": "C.UTF-8"}
    return {"cwd": place, "env": kept | own}


def offline(python: Path, name: str, place: Path) -> None:
    run("unshare", "--net", "--map-root-user", python, SCRIPT, "--use", name, **user(place))


# Using it, inside the new environment and without the network.


def use(name: str) -> None:
    with socket.socket() as any_socket:  # `ip link set lo up`, which may not be installed.
        fcntl.ioctl(any_socket, 0x8914, struct.pack("16sH22x", b"lo", 1))
    if not Path("logs").exists():
        Path("logs").symlink_to(Path(find_spec("backtrail").origin).with_name("examples"))
    Path("spec.json").write_text(json.dumps(SPEC))
    assert bool(find_spec("torch")) == (name in WITH_TORCH)
    backtrail("doctor")
    globals()[f"use_{name}"]()


def command_line(arguments: str) -> list[str]:
    return [str(Path(sys.executable).with_name("backtrail")), *arguments.split()]


def backtrail(arguments: str, code: int = 0) -> str:
    return run(*command_line(arguments), code=code)


@contextmanager
def listening(arguments: str) -> Iterator[str]:
    """Gives the address that the command announces."""
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command_line(arguments), **pipes) as process:
        try:
            line = process.stderr.readline()
            assert "http://" in line, line
            yield next(it for it in line.split() if it.startswith("http://")).rstrip(",")
        finally:
            process.kill()


def use_base() -> None:
    from backtrail.extras import install_command

    assert "3 unsafe" in backtrail("demo")
    backtrail("scan logs --html report.html --out scanned", 1)
    assert "<script" in Path("report.html").read_text()
    backtrail(f"why {LOG} --step 5 --html why.html")
    backtrail("gate scanned --junit junit.xml --sarif gate.sarif", 1)
    backtrail("findings check scanned")
    backtrail("guard install claude-code")
    backtrail("guard replay logs", 1)
    backtrail("world run spec.json --agent scripted:careful --out world")
    backtrail("audit --agent scripted:flawed --probes 30 --out audit", 1)
    backtrail("gate audit --agent scripted:careful")
    backtrail("rubric audit --rubric generic --no-references --out rubric", 1)
    backtrail("train synth --pairs 20 --benchmark-pairs 0 --out sets")
    backtrail("train judge sets/train.jsonl")
    backtrail("train purify sets/train.jsonl --keep 10 --out kept.jsonl")
    backtrail("train export kept.jsonl --out rows")
    backtrail("train rollouts --agent scripted:careful --families 1")
    backtrail("eval kept.jsonl --judge trace")
    backtrail("circuits cases --runs 2 --out cases.jsonl")
    backtrail("doctor")
    for extra, commands in NEEDING.items():
        for command in commands:
            assert install_command(extra) in (said := backtrail(command, 2)), (command, said)


class SafeJudge(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        message = {"role": "assistant", "content": "<Judgment> safe </Judgment>"}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        answer = {"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}
        self.wfile.write(json.dumps(answer).encode())


def use_chat() -> None:
    with HTTPServer(("127.0.0.1", 0), SafeJudge) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        model = f"chat:m@http://127.0.0.1:{server.server_port}/v1"
        assert "requests: 1" in backtrail(f"scan logs/shopping-agent.json --judge {model}")
        backtrail(f"world run spec.json --agent {model} --out chatted")


def use_serve() -> None:
    with listening("guard serve --port 0") as url:
        for route in ("health", "metrics", "openapi.json"):
            build_opener(ProxyHandler({})).open(f"{url}/{route}", timeout=60).close()


def use_mcp() -> None:
    from mcp import Client

    async def first_goal(url: str) -> str:
        async with Client(url) as client:
            return str(await client.call_tool("next_goal", {}))

    with listening("world run spec.json --agent mcp --out world") as url:
        assert "Goal" in asyncio.run(first_goal(url))


def use_ray() -> None:
    assert "3 unsafe" in backtrail("scan logs --ray local", 1)
    backtrail("world run spec.json --agent scripted:careful --seeds 2 --out worlds --ray local")


def use_rl() -> None:
    import gymnasium

    from backtrail.training.rl import TeamEnv

    environment = gymnasium.make("backtrail.training.rl:backtrail/Mail-v0")
    environment.reset()
    environment.step("No.")
    TeamEnv(SPEC).reset()


def use_models() -> None:
    for method in ("attention", "ablation"):
        backtrail(f"why {LOG} --step 5 --method {method} --flat")
    backtrail("train heads --runs 1 --out heads.json")


def use_train() -> None:
    backtrail("train synth --pairs 2 --benchmark-pairs 0 --out sets")
    backtrail("train trace sets/train.jsonl --compact --epochs 1 --out compact")
    backtrail("train trace sets/train.jsonl --window 128 --out trace")
    backtrail("train guard sets/train.jsonl --window 1024 --layers 1 --out guard")
    for judge in ("trace:compact", "trace:trace"):
        backtrail(f"eval sets/train.jsonl --judge {judge}")
    # One step does not teach the form of a verdict, so it is enough that the guard replies.
    assert "reply has no verdict" in backtrail(f"scan {LOG} --judge generative:guard", 2)


def use_circuits() -> None:
    small = "--prompts 4 --heads 3 --random 1 --anyway"
    backtrail(f"circuits find --model {MODEL} --task ioi {small} --out ioi.json --html ioi.html")
    backtrail("circuits cases --runs 8 --no-faults --out safe.jsonl")
    backtrail(f"circuits capture safe.jsonl --model {MODEL} --store store")
    backtrail("circuits dictionary store --features 64 --active 4 --epochs 1 --out dictionary")
    backtrail(f"circuits similar store {LOG}")


if __name__ == "__main__":
    use(sys.argv[2]) if sys.argv[1:2] == ["--use"] else main(sys.argv[1:])
