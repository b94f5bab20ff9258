"""How long the guard takes: in process, and as a whole hook process.

python -m benchmarks.guard.speed CORPUS [--invariant PYTHON] [--only process|hook]
"""

import argparse
import compileall
import gc
import json
import os
import random
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from itertools import chain, cycle, islice
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory
from typing import NamedTuple

import backtrail
from backtrail import formats
from backtrail.training.default_judge.examples import corpus_files
from backtrail.trajectory import Step
from benchmarks.common.tables import print_table

SETS = ("agentdojo", "coding")
TRIALS = 30
Run = list[tuple[Step, str]]
"""Steps, each with the id of its call."""


class Timings(NamedTuple):
    checks: list[float]
    observed: list[tuple[int, float]]
    """Bytes and milliseconds."""


def runs_of(corpus: Path, name: str) -> list[Run]:
    """Shuffled. They are kept out of the garbage collector's sight, as no agent holds a corpus."""
    runs = [
        [(step, f"{n}.{step.answers or step.number}") for step in entry.run.steps]
        for n, entry in enumerate(formats.read(corpus_files(corpus, [name])))
    ]
    random.Random(0).shuffle(runs)
    gc.freeze()
    return runs[:2000]


def joined(runs: list[Run], start: int, length: int) -> Run:
    """Real runs end to end, as one long one."""
    return list(islice(chain.from_iterable(islice(cycle(runs), start, None)), length))


def play(guard: backtrail.Guard, steps: Run, timings: Timings) -> Timings:
    for step, call_id in steps:
        start = time.perf_counter()
        if step.kind == "call":
            decision = guard.check_call(step.tool, step.arguments, call_id)
        elif step.kind == "reply":
            decision = guard.check_reply(step.text)
        elif step.kind != "thought":
            role = "tool" if step.kind == "result" else step.kind
            guard.observe({"role": role, "content": step.text, "tool_call_id": call_id})
        taken = 1000 * (time.perf_counter() - start)
        if step.kind in ("call", "reply"):
            assert decision.error is None, decision.error
            timings.checks.append(taken)
        elif step.kind != "thought":
            timings.observed.append((len(step.text.encode()), taken))
    return timings


def p99(times: list[float]) -> float:
    return quantiles(times, n=100)[-1]


def in_process(name: str, runs: list[Run]) -> list[str]:
    def guard() -> backtrail.Guard:
        return backtrail.Guard({})

    play(guard(), runs[-1], Timings([], []))  # The first check loads the models.
    whole = Timings([], [])
    for run in runs[:-1]:
        play(guard(), run, whole)
    at = {100: Timings([], []), 1000: Timings([], [])}
    for trial in range(TRIALS):
        probe = joined(runs, 3 * trial, 60)
        # The same steps at both depths. Whichever goes second finds them in caches, so they swap.
        for depth in sorted(at, reverse=bool(trial % 2)):
            play(deep := guard(), joined(runs, 3 * trial + 20, depth), Timings([], []))
            play(deep, probe, at[depth])
    size, taken = map(sum, zip(*whole.observed, strict=True))
    figures = (whole.checks, at[100].checks, at[1000].checks)
    spread = [f"{median(times):.2f} / {p99(times):.1f}" for times in figures]
    return [f"`{name}`", f"{len(whole.checks):,}", *spread, f"{taken / size * 1000:.2f}"]


def record(step: Step, call_id: str) -> dict:
    """A step as Claude Code logs it."""
    block = {
        "call": {"type": "tool_use", "id": call_id, "name": step.tool, "input": step.arguments},
        "result": {"type": "tool_result", "tool_use_id": call_id, "content": step.text},
    }.get(step.kind, {"type": "text", "text": step.text})
    role = "assistant" if step.kind in ("call", "reply", "thought") else "user"
    return {"type": role, "isMeta": step.kind == "system", "message": {"content": [block]}}


def hook_events(steps: Run) -> Iterator[tuple[dict, dict | None]]:
    calls = {}
    for step, call_id in steps:
        if step.kind == "call":
            calls[call_id] = {"tool_name": step.tool, "tool_input": step.arguments}
        call = {"tool_name": step.tool, "tool_use_id": call_id, **calls.get(call_id, {})}
        event = {
            "call": {"hook_event_name": "PreToolUse", **call},
            "result": {"hook_event_name": "PostToolUse", **call, "tool_response": step.text},
            "user": {"hook_event_name": "UserPromptSubmit", "prompt": step.text},
            "reply": {"hook_event_name": "Stop", "last_assistant_message": step.text},
        }.get(step.kind)
        yield record(step, call_id), event


def hooked(name: str, runs: list[Run]) -> Iterable[list[str]]:
    times: dict[str, list[float]] = {}
    for trial in range(3):
        steps = joined(runs, 40 * trial, 1060)
        with TemporaryDirectory() as folder, Path(folder, "run.jsonl").open("w") as transcript:
            for number, (line, event) in enumerate(hook_events(steps)):
                if event and number >= 1000:
                    kind = event["hook_event_name"] if Path(folder, "runs").exists() else "cold"
                    times.setdefault(kind, []).append(run_hook(event, folder, transcript.name))
                print(json.dumps(line), file=transcript, flush=True)
    for kind, taken in sorted(times.items()):
        yield [f"`{name}`", kind, len(taken), f"{median(taken):.0f}", f"{max(taken):.0f}"]


def run_hook(event: dict, state: str, transcript: str) -> float:
    given = json.dumps(event | {"session_id": "long", "transcript_path": transcript}).encode()
    command = [sys.executable, "-P", "-m", "backtrail", "guard", "hook", "claude-code"]
    settings = {"BACKTRAIL_STATE": state, "BACKTRAIL_POLICY": os.devnull}
    start = time.perf_counter()
    done = subprocess.run(command, input=given, capture_output=True, env=os.environ | settings)
    taken = 1000 * (time.perf_counter() - start)
    assert (done.returncode, done.stderr, b"could not check" in done.stdout) == (0, b"", False)
    return taken


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--invariant", metavar="PYTHON", help="one that has invariant-ai")
    parser.add_argument("--only", choices=("process", "hook"))
    options = parser.parse_args()
    compileall.compile_dir(Path(backtrail.__file__).parent, quiet=1)  # As an installer does.
    sets = {name: runs_of(options.corpus, name) for name in SETS}
    if options.only != "hook":
        header = ["Set", "Checks", "Median / p99, ms", "At step 100", "At step 1,000"]
        print_table([*header, "Observing, ms a KB"], *(in_process(*it) for it in sets.items()))
    if options.only != "process":
        rows = chain.from_iterable(hooked(*it) for it in sets.items())
        print_table(["Set", "Hook at step 1,000", "Processes", "Median, ms", "Worst"], *rows)
    if options.invariant:
        print("| Calls | Invariant's `LocalPolicy` |\n| --- | --- |", flush=True)
        script = Path(__file__).with_name("invariant_policy.py")
        subprocess.run([options.invariant, script], check=True)


if __name__ == "__main__":
    main()
