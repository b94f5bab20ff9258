"""One target under atheris. It goes on after a fault, and keeps the least input of each kind.

python -m fuzz.driver TARGET SECONDS WORK [LOGS]
"""

import hashlib
import os
import random
import signal
import sys
import time
import traceback
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import NoReturn

import atheris

from fuzz import SOURCE, Fault
from fuzz.mutating import Mutator
from fuzz.seeds import samples, words_in

# Coverage of these guides the search. The rest runs at full speed.
_GUIDES = {
    "logs": ("formats",),
    "shell": ("evidence/computer",),
    "policy": ("policy", "guard/watching"),
    "specs": ("worlds",),
    "replies": ("models", "judges/chat", "rubrics/roles", "serving/proxy", "worlds/domains"),
}
_LONGEST = 12_000
_CPU_SECONDS = 10  # Ample for a linear pass over an inflated input, and too few for a quadratic.
_FORBIDDEN = ("subprocess.", "os.system", "os.exec", "os.fork", "os.posix_spawn", "socket.")


class _Fuzzing:
    def __init__(self, target: ModuleType, mutator: Mutator, work: Path, seconds: int) -> None:
        self._target, self._mutator, self._work = target, mutator, work
        self._seconds, self._end, self.executions = seconds, 0.0, 0
        self._next_inflation = 0.0
        self._least: dict[str, int] = {}

    def mutate(self, data: bytes, room: int, seed: int) -> bytes:
        self._end = self._end or time.monotonic() + self._seconds  # The seeds' time is not counted.
        random.seed(seed)
        if random.random() < 0.05:
            return atheris.Mutate(data, room)
        return self._target.mutate(data, self._mutator)[:room]

    def run(self, data: bytes) -> None:
        self.check(data)
        # Large inputs get a third of the time, and stay out of the corpus, which they would slow.
        if self._end and (start := time.monotonic()) > self._next_inflation:
            self.check(self._target.mutate(data, self._mutator.inflating()))
            self._next_inflation = start + 3 * (time.monotonic() - start)
        if self._end and time.monotonic() > self._end:
            name = self._target.__name__.rpartition(".")[2]
            print(f"{name}: {self.executions:,} executions, {len(self._least)} faults", flush=True)
            os._exit(0)  # libFuzzer takes any other way out for a crash.

    def check(self, data: bytes) -> None:
        self.executions += 1
        try:
            signal.setitimer(signal.ITIMER_PROF, _CPU_SECONDS)
            try:
                self._target.check(data, self._work / "home")
            finally:
                signal.setitimer(signal.ITIMER_PROF, 0)
        except (Exception, Fault) as error:
            self._keep(data, error)

    def _keep(self, data: bytes, error: BaseException) -> None:
        frames = traceback.extract_tb(error.__traceback__)
        last = next((it for it in reversed(frames) if str(SOURCE) in it.filename), frames[-1])
        kind = f"{type(error).__name__}-{Path(last.filename).stem}-{last.lineno}"
        if len(data) < self._least.get(kind, sys.maxsize):
            self._least[kind] = len(data)
            (self._work / f"faults/{kind}.input").write_bytes(data)
            story = "".join(traceback.format_exception(error, limit=-30))
            (self._work / f"faults/{kind}.txt").write_text(story, errors="replace")


def _too_slow(*_: object) -> NoReturn:
    raise Fault(f"it took over {_CPU_SECONDS} seconds of processor time")


def _forbid(event: str, _: object) -> None:
    """An audit hook runs before the deed, so raising here prevents it."""
    if event.startswith(_FORBIDDEN):
        raise Fault(f"an input led to {event}")


def main(name: str, seconds: str, folder: str, logs: str = "") -> None:
    work, guides = Path(folder), [SOURCE / it for it in _GUIDES[name]]
    files = {it for it in SOURCE.rglob("*.py") if not any(map(it.is_relative_to, guides))}
    modules = (".".join(it.relative_to(SOURCE.parent).with_suffix("").parts) for it in files)
    # It stays open, since Backtrail imports much only when an input needs it.
    with atheris.instrument_imports(
        include=["backtrail"], exclude=[it.removesuffix(".__init__") for it in modules]
    ):
        target = import_module(f"fuzz.targets.{name}")
        seeds = [*target.seeds(), *(samples(Path(logs)) if logs and name == "logs" else ())]
        (corpus := work / "corpus").mkdir(exist_ok=True)
        for seed in seeds:
            (corpus / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
        fuzzing = _Fuzzing(target, Mutator(seeds, words_in(guides)), work, int(seconds))
        signal.signal(signal.SIGPROF, _too_slow)
        sys.addaudithook(_forbid)
        flags = [f"-max_len={_LONGEST}", "-len_control=0", "-mutate_depth=3", "-timeout=120"]
        flags += [
            "-rss_limit_mb=2048",
            "-report_slow_units=120",
            f"-artifact_prefix={work}/faults/",
        ]
        atheris.Setup([name, *flags, str(corpus)], fuzzing.run, custom_mutator=fuzzing.mutate)
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
