"""What the server counts and logs. No label takes its value from a request."""

import logging
import time
from collections.abc import Callable
from typing import Literal, get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from backtrail.guard import Decision

Kind = Literal["call", "reply"]
Cause = Literal["guard", "history", "upstream", "policy"]

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0)
_log = logging.getLogger("backtrail")


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.live_runs = Gauge("backtrail_live_runs", "Runs in memory.", registry=registry)
        self._decisions = Counter(
            "backtrail_decisions", "Checked steps.", ["kind", "action", "would"], registry=registry
        )
        self._seconds = Histogram(
            "backtrail_check_seconds",
            "Time to check a step.",
            ["kind"],
            buckets=_SECONDS,
            registry=registry,
        )
        self._failures = Counter(
            "backtrail_failures", "What could not be checked or read.", ["cause"], registry=registry
        )
        for cause in get_args(Cause):  # An alert on a rate needs the series before its first rise.
            self._failures.labels(cause)

    def measured(self, run: str, kind: Kind, check: Callable[[], Decision]) -> Decision:
        start = time.perf_counter()
        decision = check()
        self._seconds.labels(kind).observe(time.perf_counter() - start)
        self._decisions.labels(kind, decision.action, decision.would).inc()
        if decision.error:
            self.failure("guard", f"run {run}: {decision.error}")
        elif decision.would != "allow":
            verb = f"would {decision.would}" if decision else decision.action
            _log.info("%s: run %s, step %d, %s", verb, run, decision.step, decision.fingerprint)
        return decision

    def failure(self, cause: Cause, what: str) -> None:
        self._failures.labels(cause).inc()
        _log.warning("warning: %s", what)
