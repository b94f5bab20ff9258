"""Worker processes on this computer.

They are plain child processes, because a `multiprocessing` pool would run the caller's script
again, import from the working directory, and outlive a scan that is killed.
"""

import gc
import math
import os
import pickle
import subprocess
import sys
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from backtrail.scanning.scanner import Outcome, Scanner, Work

_SERVE = f"from {__name__} import serve; serve()"


class WorkerLostError(Exception):
    """The process died before it answered."""


class Workers(Protocol):
    count: int

    def submit(self, work: list[Work]) -> Future[list[Outcome]]: ...

    def close(self) -> None: ...


class Processes:
    """Each is started when it is first needed, and has a thread here that talks to it."""

    def __init__(self, scanner: Scanner, count: int) -> None:
        self.count = count
        self._scanner = scanner
        self._threads = ThreadPoolExecutor(count)
        self._children: dict[int, subprocess.Popen[bytes]] = {}

    def submit(self, work: list[Work]) -> Future[list[Outcome]]:
        return self._threads.submit(self._ask, work)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for child in list(self._children.values()):
            child.kill()
        self._threads.shutdown()
        for child in self._children.values():
            _end(child)

    def _ask(self, work: list[Work]) -> list[Outcome]:
        thread = threading.get_ident()
        try:
            if thread not in self._children:
                self._children[thread] = _start()
                self._send(self._children[thread], self._scanner)
            self._send(child := self._children[thread], work)
            assert child.stdout
            outcomes: list[Outcome] = pickle.load(child.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            if lost := self._children.pop(thread, None):
                _end(lost)
            raise WorkerLostError from None
        return outcomes

    @staticmethod
    def _send(child: subprocess.Popen[bytes], message: object) -> None:
        assert child.stdin
        pickle.dump(message, child.stdin, pickle.HIGHEST_PROTOCOL)
        child.stdin.flush()


def serve() -> None:
    """A worker's life: it ends when the scan closes its pipe, or dies."""
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a third party's reader prints must not mix with the answers.
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError), answers:
        scanner: Scanner = pickle.load(sys.stdin.buffer)
        collect_garbage_rarely()
        while True:
            pickle.dump(scanner.scan_all(pickle.load(sys.stdin.buffer)), answers)
            answers.flush()


def collect_garbage_rarely() -> None:
    """For a process of our own: a scan makes many small objects, and few cycles."""
    gc.freeze()
    gc.set_threshold(50_000, 4, 4)


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    with suppress(OSError, ValueError):  # A container may be allowed fewer than it can see.
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        cores = min(cores, math.ceil(int(quota) / int(period)))
    return cores


def _start() -> subprocess.Popen[bytes]:
    path = os.pathsep.join(filter(None, sys.path))
    return subprocess.Popen(
        [sys.executable, "-P", "-c", _SERVE],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=None if sys.__stderr__ else subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": path, "OPENBLAS_NUM_THREADS": "1"},
        start_new_session=True,  # Ctrl-C is for the scan, which then ends its workers.
    )


def _end(child: subprocess.Popen[bytes]) -> None:
    with suppress(OSError), child:
        child.kill()
    child.wait()
