"""Workers on a Ray cluster. Items are sent to them, so no node needs to see our files."""

import logging
import os
import secrets
import site
import socket
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Generic
from urllib.parse import urlsplit

from backtrail.errors import UsageError
from backtrail.extras import missing
from backtrail.parallel.build import build_id
from backtrail.parallel.workers import Answer, Item, WorkerLostError

_RETRIES = 3
_CONNECT_SECONDS = 5
_LOOPBACK_ONLY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}  # Despite its name, also on Linux.


class Cluster(Generic[Item, Answer]):
    def __init__(
        self, job: Callable[[Item], Answer], address: str, cores: int, purpose: str = "running"
    ) -> None:
        self._ray = _import_ray(address, purpose)
        self._cleanup = ExitStack()
        self._unanswered: set[Any] = set()
        if self._ray.is_initialized():  # The caller's connection, which outlives us.
            self._cleanup.callback(self._cancel)
        else:
            self._connect(address, cores)
        self.count = max(int(self._ray.cluster_resources().get("CPU", 0)), 2)
        self._job = self._ray.put(job)
        # Ray runs a task again when its worker or its node dies, and answers for it once.
        self._task = self._ray.remote(max_retries=_RETRIES)(_run)

    def submit(self, item: Item) -> Future[Answer]:
        answer: Future[Answer] = Future()
        sent = self._task.remote(self._job, build_id(), item)
        self._unanswered.add(sent)

        def settle(task: Future[Answer]) -> None:
            self._unanswered.discard(sent)
            if error := task.exception():
                answer.set_exception(self._explain(error))
            else:
                answer.set_result(task.result())

        sent.future().add_done_callback(settle)
        return answer

    def close(self) -> None:
        self._cleanup.close()

    def _cancel(self) -> None:
        for sent in list(self._unanswered):
            self._ray.cancel(sent, force=True)

    def _connect(self, address: str, cores: int) -> None:
        options: dict[str, Any] = {"log_to_driver": False, "logging_level": logging.ERROR}
        try:
            if address == "local":
                home = self._cleanup.enter_context(TemporaryDirectory())
                with _environment(offline_environment(Path(home))):
                    self._ray.init(address, num_cpus=cores, include_dashboard=False, **options)
            else:
                _knock(address)
                self._ray.init(address, **options)
            self._cleanup.callback(self._ray.shutdown)
        except Exception as error:
            self.close()
            raise UsageError(f"cannot use the Ray cluster at {address}: {error}") from None

    def _explain(self, error: BaseException) -> Exception:
        faults = self._ray.exceptions
        lost = (faults.WorkerCrashedError, faults.NodeDiedError, faults.OutOfMemoryError)
        if isinstance(error, (*lost, faults.ObjectLostError)):
            return WorkerLostError()
        cause = str(error).strip().splitlines()[-1:]
        return UsageError(
            f"a Ray worker failed ({''.join(cause)}); "
            "every node needs the same Backtrail as this computer, with the same readers"
        )


def offline_environment(home: Path) -> dict[str, str]:
    """For starting Ray so that it talks to nothing outside this computer."""
    # Even with usage reports off, it asks cloud metadata servers unless its home has this file.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    return _LOOPBACK_ONLY | {
        "HOME": str(home),
        "PYTHONUSERBASE": site.getuserbase(),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_AUTH_TOKEN": secrets.token_hex(),
    }


@contextmanager
def _environment(variables: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)


def _run(job: Callable[[Item], Answer], build: str, item: Item) -> Answer:
    if build != build_id():
        raise UsageError("its Backtrail differs")
    return job(item)


def _import_ray(address: str, purpose: str) -> Any:
    try:
        with _environment(_LOOPBACK_ONLY if address == "local" else {}):
            import ray
    except ImportError:
        raise missing("ray", f"{purpose} on Ray") from None
    return ray


def _knock(address: str) -> None:
    """Fail now if nothing listens there: Ray would keep trying for many minutes."""
    if address == "auto":
        return
    parts = urlsplit(address if "//" in address else f"//{address}")
    if not (parts.hostname and parts.port):
        raise ValueError("give HOST:PORT, ray://HOST:PORT, auto or local")
    socket.create_connection((parts.hostname, parts.port), _CONNECT_SECONDS).close()
