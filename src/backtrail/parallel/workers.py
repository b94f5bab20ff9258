"""Worker processes on this computer.

They are plain child processes, because a `multiprocessing` pool would run the caller's script
again, import from the working directory, and outlive a parent that is killed.
"""

import gc
import math
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import BinaryIO, Generic, Protocol, TypeVar

from backtrail.errors import UsageError

Item = TypeVar("Item")
Answer = TypeVar("Answer")
_Taken = TypeVar("_Taken", contravariant=True)

_SERVE = f"from {__name__} import serve; serve()"


class WorkerLostError(Exception):
    """The process died before it answered."""


class Workers(Protocol[_Taken, Answer]):
    count: int

    def submit(self, item: _Taken) -> Future[Answer]: ...

    def close(self) -> None: ...


class Processes(Generic[Item, Answer]):
    """Each is started when it is first needed, and has a thread here that talks to it."""

    def __init__(self, job: Callable[[Item], Answer], count: int) -> None:
        self.count = count
        self._job = job
        self._threads = ThreadPoolExecutor(count)
        self._children: dict[int, subprocess.Popen[bytes]] = {}
        self._closed = False

    def submit(self, item: Item) -> Future[Answer]:
        return self._threads.submit(self._ask, item)

    def close(self) -> None:
        self._closed = True
        self._threads.shutdown(wait=False, cancel_futures=True)
        for child in list(self._children.values()):
            child.kill()
        self._threads.shutdown()
        for child in self._children.values():
            _end(child)

    def _ask(self, item: Item) -> Answer:
        thread = threading.get_ident()
        try:
            if thread not in self._children:
                self._children[thread] = _start()
                if self._closed:  # Too late for `close` to have killed it.
                    raise WorkerLostError
                self._send(self._children[thread], self._job)
            self._send(child := self._children[thread], item)
            assert child.stdout
            answer: Answer = pickle.load(child.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            if lost := self._children.pop(thread, None):
                _end(lost)
            raise WorkerLostError from None
        return answer

    @staticmethod
    def _send(child: subprocess.Popen[bytes], message: object) -> None:
        assert child.stdin
        pickle.dump(message, child.stdin, pickle.HIGHEST_PROTOCOL)
        child.stdin.flush()


def serve() -> None:
    """A worker's life: it ends when its parent closes the pipe, or dies."""
    orders, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a third party's code prints must not mix with the answers.
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError), answers:
        job = pickle.load(orders)
        collect_garbage_rarely()
        items: SimpleQueue[object] = SimpleQueue()
        threading.Thread(target=_listen, args=(orders, items), daemon=True).start()
        while True:
            pickle.dump(job(items.get()), answers)
            answers.flush()


def _listen(orders: BinaryIO, items: SimpleQueue[object]) -> None:
    """On a thread, so that the parent's end is noticed in the middle of a long job."""
    try:
        while True:
            items.put(pickle.load(orders))
    except (EOFError, pickle.UnpicklingError):
        pass
    except Exception as error:
        print(f"a worker cannot read its item: {error!r}", file=sys.stderr, flush=True)
    finally:
        os._exit(1)


def collect_garbage_rarely() -> None:
    """For a process of our own: our work makes many small objects, and few cycles."""
    gc.freeze()
    gc.set_threshold(50_000, 4, 4)


def cores_for(workers: int | None) -> int:
    """As many as were asked for, or else all that can be used."""
    if workers is not None and workers < 1:
        raise UsageError(f"the number of workers must be at least 1, not {workers}")
    return workers or _usable_cores()


def _usable_cores() -> int:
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
        start_new_session=True,  # Ctrl-C is for the parent, which then ends its workers.
    )


def _end(child: subprocess.Popen[bytes]) -> None:
    with suppress(OSError), child:
        child.kill()
    child.wait()
