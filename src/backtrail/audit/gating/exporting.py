"""The gate's result, for a CI service."""

from collections.abc import Iterator

from backtrail.audit.gating.results import Gate
from backtrail.records import junit, sarif


def as_sarif(gate: Gate) -> bytes:
    """Without those that are fixed, which is how a code-scanning service learns that they are."""
    states = {
        it.fingerprint: "suppressed" if it.suppressed else it.state.replace("unknown", "open")
        for it in gate.findings
        if it.state != "fixed"
    }
    return sarif.encode([it for it in gate.records if it.fingerprint in states], states)


def as_junit(gate: Gate) -> bytes:
    return junit.encode("backtrail gate", _cases(gate))


def _cases(gate: Gate) -> Iterator[junit.Case]:
    for it in gate.findings:
        name = f"{it.title} [{it.fingerprint}]"
        message = f"{it.state}, {it.severity or 'needs validation'}"
        message += f", suppressed: {it.suppressed}" if it.suppressed else ""
        outcome = "failed" if it.fails else "passed" if it.state == "fixed" else "skipped"
        yield junit.Case("findings", name, outcome, message, it.observed)  # type: ignore[arg-type]
    for number, reason in enumerate(gate.incomplete, 1):
        yield junit.Case("run", f"incomplete {number}", "error", reason)
    if not gate.incomplete:
        yield junit.Case("run", "complete", "passed")
