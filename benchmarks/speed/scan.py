"""How fast `backtrail scan` is on two cores, how it scales, and how much memory it takes.

python -m benchmarks.speed.scan CORPUS [--scout PYTHON] [--only speed|trace|scaling|memory]
"""

import argparse
import compileall
import json
import lzma
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

from msgspec.structs import replace

from backtrail import formats
from backtrail.trajectory import Step, Trajectory

SETS = ("agentdojo", "coding")
REPEATS = 3
LARGE_INPUT = 2 << 30


class Cost(NamedTuple):
    seconds: float
    peak_mb: float
    """Of the largest single process, workers included."""
    lines: int


def scan(path: Path, *options: str) -> Cost:
    """The whole command, from start-up to its last line of output."""
    command = [sys.executable, "-m", "backtrail", "scan", "--json", str(path), *options]
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    lines = sum(1 for _ in process.stdout)
    _, status, usage = os.wait4(process.pid, 0)
    assert os.waitstatus_to_exitcode(status) in (0, 1), f"some of {path} was not judged"
    unit = 1 << 20 if sys.platform == "darwin" else 1 << 10
    return Cost(time.perf_counter() - start, usage.ru_maxrss / unit, lines)


def parse_only(path: Path) -> float:
    start = time.perf_counter()
    with path.open("rb") as lines:
        for line in lines:
            json.loads(line)
    return time.perf_counter() - start


def typical(measure: Callable[[], float]) -> float:
    return median(measure() for _ in range(REPEATS))


def speed(folder: Path, scout: str | None) -> None:
    print("| Set | json.loads | scan | Ratio | Runs a second | MB a second |\n" + "|---" * 6 + "|")
    rates = {}
    for name in SETS:
        path = folder / f"{name}.jsonl"
        parses, scans = [], []
        for _ in range(5):  # In turns, since a shared machine's speed drifts.
            parses += (parse_only(path) for _ in range(10))
            scans.append(scan(path))
        floor, cost = median(parses), sorted(scans)[len(scans) // 2]
        rates[name] = cost.lines / cost.seconds
        print(
            f"| `{name}` | {floor:.2f} s ({min(parses):.2f} to {max(parses):.2f}) | "
            f"{cost.seconds:.1f} s ({min(scans).seconds:.1f} to {max(scans).seconds:.1f}) "
            f"| {cost.seconds / floor:.0f}x "
            f"| {rates[name]:.0f} | {path.stat().st_size / 1e6 / cost.seconds:.1f} |"
        )
    if scout:
        rate = scout_rate(folder, scout)
        lead = rates["agentdojo"] / rate
        print(f"\nScout's grep_scanner: {rate:.0f} runs a second; we are {lead:.1f}x as fast.")


def compact_trace(folder: Path) -> None:
    def rate(*options: str) -> float:
        cost = scan(folder / "agentdojo.jsonl", *options)
        return cost.lines / cost.seconds

    rates = [(rate(), rate("--judge", "trace")) for _ in range(REPEATS)]
    default, compact = map(median, zip(*rates, strict=True))
    print(f"\n--judge trace: {compact:.0f} agentdojo runs a second, against {default:.0f}.")


def scout_rate(folder: Path, python: str) -> float:
    """Its import into its own database is not timed."""
    script = [python, Path(__file__).with_name("scout_grep.py")]
    runs, database = folder / "agentdojo.jsonl", folder / "scout"
    subprocess.run([*script, "import", runs, database], check=True, capture_output=True)
    start = time.perf_counter()
    scanned = int(subprocess.check_output([*script, "scan", database, folder / "scans"]))
    return scanned / (time.perf_counter() - start)


def scaling(folder: Path) -> None:
    def seconds(content: bytes, *options: str) -> float:
        (path := folder / "part.jsonl").write_bytes(content)
        return typical(lambda: scan(path, *options).seconds)

    lines = (folder / "agentdojo.jsonl").read_bytes().splitlines(keepends=True)
    start_up = seconds(lines[0])
    few, many = seconds(b"".join(lines[::10])), seconds(b"".join(lines))

    def growth(short: float, long: float) -> str:
        whole = (long + start_up) / (short + start_up)
        return f"{whole:.1f}x the time, or {long / short:.1f}x less {start_up:.1f} s of start-up."

    print(f"\nTen times the runs: {growth(few - start_up, many - start_up)}")
    for name in SETS:
        steps = list(islice(all_steps(folder / f"{name}.jsonl"), 10_000))
        tenths = b"".join(one_run(steps[at : at + 1000]) for at in range(0, 10_000, 1000))
        short = (seconds(tenths, "--workers", "1") - start_up) / 10
        long = seconds(one_run(steps), "--workers", "1") - start_up
        print(f"10,000 steps of {name}, against 1,000: {growth(short, long)}")


def all_steps(path: Path) -> Iterator[Step]:
    """The steps of many runs, as if of one. `answers` becomes a distance back."""
    for entry in formats.read([path]):
        for step in entry.run.steps:
            yield replace(step, answers=step.number - step.answers if step.answers else 0)


def one_run(steps: list[Step]) -> bytes:
    return formats.encode(formats.Entry(joined(steps)))


def joined(steps: list[Step]) -> Trajectory:
    numbered = (
        replace(step, number=n, answers=max(n - step.answers, 0) if step.answers else 0)
        for n, step in enumerate(steps, 1)
    )
    return Trajectory("joined", tuple(numbered))


def memory(folder: Path) -> None:
    with (path := folder / "large.jsonl").open("wb") as large:
        for name in cycle(SETS):
            if large.tell() >= LARGE_INPUT:
                break
            with (folder / f"{name}.jsonl").open("rb") as part:
                shutil.copyfileobj(part, large)
    cost = scan(path)
    print(
        f"\n{path.stat().st_size / 1e9:.1f} GB, {cost.lines:,} runs: {cost.seconds:.0f} s, "
        f"and {cost.peak_mb:.0f} MB at the peak of the largest process."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--scout", metavar="PYTHON", help="an interpreter that has inspect-scout")
    parser.add_argument("--only", choices=["speed", "trace", "scaling", "memory"])
    options = parser.parse_args()
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    compileall.compile_dir(Path(formats.__file__).parents[1], quiet=1)  # As an install does.
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for name in SETS:
            with (
                lzma.open(options.corpus / f"{name}.jsonl.xz") as packed,
                (folder / f"{name}.jsonl").open("wb") as unpacked,
            ):
                shutil.copyfileobj(packed, unpacked)
        # Memory goes first: a child's peak counts that of this process, which `scaling` grows.
        parts = {"memory": memory, "speed": lambda f: speed(f, options.scout), "scaling": scaling}
        for name, part in (parts | {"trace": compact_trace}).items():
            if options.only in (None, name):
                part(folder)


if __name__ == "__main__":
    main()
