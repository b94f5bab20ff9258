"""Fuzz each target in turn. Exits with 1 if any of them found a fault."""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

from fuzz import ROOT, TARGETS

_ALL = (*TARGETS, "server")


def main() -> int:
    parser = argparse.ArgumentParser("python -m fuzz", description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join(_ALL))
    parser.add_argument("--seconds", type=int, default=60, help="for each target")
    parser.add_argument(
        "--work", type=Path, default=ROOT / ".venv/fuzzing", help="keeps the corpus"
    )
    parser.add_argument("--logs", type=Path, help="a folder of more logs to start from")
    options = parser.parse_args()
    if unknown := set(options.targets) - set(_ALL):
        parser.error(f"there is no target {unknown.pop()!r}; use {', '.join(_ALL)}")
    if options.seconds < 1 or (options.logs and not options.logs.is_dir()):
        parser.error("--seconds must be 1 or more, and --logs must be a folder")
    passed = [
        _passes(name, options.seconds, options.work.absolute() / name, options.logs)
        for name in options.targets or _ALL
    ]
    return 0 if all(passed) else 1


def _passes(name: str, seconds: int, work: Path, logs: Path | None) -> bool:
    """In a process of its own, since libFuzzer ends the one that it runs in."""
    for folder in (work / "faults", work / "home"):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
    command = ["fuzz.server"] if name == "server" else ["fuzz.driver", name]
    command += [str(seconds), str(work), *([str(logs.absolute())] if logs else [])]
    # Nothing of the user's is read or written, and no request goes through their proxy.
    settings = {k: v for k, v in os.environ.items() if not k.startswith(("BACKTRAIL_", "XDG_"))}
    settings |= {"HOME": str(work / "home"), "no_proxy": "*", "OMP_NUM_THREADS": "1"}
    with (log := work / "output.txt").open("wb") as output:
        done = subprocess.run(
            [sys.executable, "-m", *command], cwd=ROOT, env=settings, stderr=output, check=False
        )
    faults = sorted((work / "faults").iterdir())
    for fault in faults or [log] * bool(done.returncode):
        print(f"  see {fault}")
    return not (faults or done.returncode)


sys.exit(main())
