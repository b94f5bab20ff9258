"""What the gate found."""

from typing import Literal

from msgspec import Struct

from backtrail.records.types import Level, Record

State = Literal["new", "open", "fixed", "returned", "unknown"]


class Standing(Struct, frozen=True, kw_only=True):
    """One finding, against the baseline."""

    fingerprint: str
    title: str
    state: State
    severity: Level | None
    """None while it needs validation."""
    fails: bool
    suppressed: str | None
    """The reason, while a suppression holds."""
    observed: str


class Gate(Struct, frozen=True, kw_only=True):
    findings: tuple[Standing, ...]
    """Those that fail come first."""
    incomplete: tuple[str, ...]
    warnings: tuple[str, ...]
    agent: str | None
    """Null if nothing was rerun."""
    baseline: str
    records: tuple[Record, ...]
    """Those of the findings that the folder holds."""

    @property
    def passed(self) -> bool:
        return not self.incomplete and not any(finding.fails for finding in self.findings)
