"""How soon a report of 10,000 runs is usable in Chromium, and one of a 10,000-step run.

python -m benchmarks.speed.report CORPUS
"""

import argparse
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

from msgspec.structs import replace
from playwright.sync_api import Page, sync_playwright

from backtrail import formats
from backtrail.trajectory import Step, Trajectory

RUNS = STEPS = 10_000
REPEATS = 5


def many_runs(corpus: Path, path: Path) -> Path:
    """The `agentdojo` set, and its first runs again under new ids."""
    with lzma.open(corpus / "agentdojo.jsonl.xz") as packed, path.open("w") as file:
        for number, line in enumerate(islice(cycle(packed), RUNS)):
            record = json.loads(line)
            print(json.dumps(record | {"id": f"{record['id']}-{number}"}), file=file)
    return path


def long_run(runs: Path, path: Path) -> Path:
    """Those runs end to end."""
    steps: list[Step] = []
    for entry in formats.read([runs]):
        assert isinstance(entry, formats.Entry)
        assert isinstance(entry.run, Trajectory)
        shift = len(steps)
        steps += (
            replace(step, number=step.number + shift, answers=step.answers and step.answers + shift)
            for step in entry.run.steps
        )
        if len(steps) >= STEPS:
            break
    path.write_bytes(formats.encode(formats.Entry(Trajectory("long", tuple(steps[:STEPS])))))
    return path


def report_of(log: Path) -> Path:
    report = log.with_suffix(".html")
    command = [sys.executable, "-m", "backtrail", "scan", log, "--html", report]
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True)
    print(f"Made in {time.perf_counter() - start:.0f} s")
    # A report that lacks its transcripts would open flatteringly fast.
    if done.returncode > 1 or "could not be traced" in done.stderr:
        sys.exit(done.stderr)
    return report


def browse(page: Page) -> Iterator[str]:
    page.wait_for_selector(".row")
    yield "list shown"
    page.fill("#search", f"-{RUNS - 1}")  # The last run, whose data is at the end of the file.
    page.wait_for_selector(f"#total:has-text(' of {RUNS:,}')")
    yield "list filtered"
    page.click(".row")
    page.wait_for_selector(".step")
    yield "last run open"


def read(page: Page) -> Iterator[str]:
    page.click(".row")
    page.wait_for_selector(".step")
    yield "run open"
    page.click(f"[data-step='{STEPS}'] .kind")
    page.wait_for_selector(".step.target")
    yield "last step traced"


def measure(report: Path, actions: Callable[[Page], Iterator[str]]) -> None:
    """Each time counts from the start of navigation, in a new browser."""
    chromium = os.environ.get("BACKTRAIL_CHROMIUM") or shutil.which("chromium")
    seconds: dict[str, list[float]] = {}
    with sync_playwright() as playwright:
        for _ in range(REPEATS):
            with playwright.chromium.launch(executable_path=chromium) as browser:
                page = browser.new_page(viewport={"width": 1440, "height": 900})
                start = time.perf_counter()
                page.goto(report.as_uri(), wait_until="commit")
                for stage in actions(page):
                    seconds.setdefault(stage, []).append(time.perf_counter() - start)
    print(f"{report.stem}, {report.stat().st_size / 1e6:.1f} MB")
    for stage, times in seconds.items():
        print(f"  {stage}: {median(times):.2f} s ({min(times):.2f} to {max(times):.2f})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    corpus = parser.parse_args().corpus
    with TemporaryDirectory() as temporary:
        runs = many_runs(corpus, Path(temporary, f"{RUNS}-runs.jsonl"))
        measure(report_of(runs), browse)
        measure(report_of(long_run(runs, Path(temporary, f"{STEPS}-steps.jsonl"))), read)


if __name__ == "__main__":
    main()
