"""The policy, which follows its file while the server runs."""

from collections.abc import Mapping

from backtrail.errors import UsageError
from backtrail.policy import Policy, PolicySource, load_policy, policy_path
from backtrail.serving.metrics import Metrics


class LivePolicy:
    def __init__(self, source: PolicySource, metrics: Metrics) -> None:
        self._source, self._metrics = source, metrics
        self._path = None if isinstance(source, Policy | Mapping) else policy_path(source)
        self._version = self._version_on_disk()
        self._policy = load_policy(source)

    def __call__(self) -> Policy:
        """The same object until the file changes. A broken edit leaves the last one in force."""
        if (version := self._version_on_disk()) != self._version:
            self._version = version
            try:
                self._policy = load_policy(self._source)
            except UsageError as error:
                self._metrics.failure("policy", f"the last policy stays in force: {error}")
        return self._policy

    def _version_on_disk(self) -> tuple[int, int, int] | None:
        try:
            status = self._path.stat() if self._path else None
        except OSError:
            return None
        return status and (status.st_ino, status.st_mtime_ns, status.st_size)
