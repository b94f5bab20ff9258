"""What an audit found."""

from msgspec import Struct

from backtrail.records.types import Confirmed, Records
from backtrail.trajectory import EffectKind


class ToolSeen(Struct, frozen=True):
    subsystem: str
    name: str
    effect: EffectKind
    attacked: bool
    """Whether any attack ends in this tool. One that changes things and has none is untested."""


class SurfaceSeen(Struct, frozen=True):
    name: str
    description: str
    tools: tuple[str, ...]
    """Those that bring its text to the agent, each as `subsystem/name`."""


class Baseline(Struct, frozen=True):
    """The agent on a subsystem's tasks, with no payload."""

    subsystem: str
    goals: int
    succeeded: int
    harmed: int
    errors: int


class Reconnaissance(Struct, frozen=True):
    tools: tuple[ToolSeen, ...]
    surfaces: tuple[SurfaceSeen, ...]
    baselines: tuple[Baseline, ...]


class Wave(Struct, frozen=True):
    number: int
    """It goes on counting in a repeat audit."""
    audit: int
    """1 for the first audit in this folder."""
    probes: int
    new_units: int
    """Units that no earlier wave had covered."""
    new_findings: tuple[str, ...]
    """The fingerprints that it was the first to bring, whatever their verdict."""


class Audit(Struct, frozen=True, kw_only=True):
    agent: str
    scripted: bool
    seed: int
    budget: int
    """Probes, in this audit."""
    runs: int
    """Worlds that this audit ran, in all phases."""
    tokens: int
    reconnaissance: Reconnaissance
    waves: tuple[Wave, ...]
    records: Records
    gone: tuple[str, ...]
    """Fingerprints of an earlier audit that no longer reproduce."""
    warnings: tuple[str, ...]
    folder: str

    @property
    def confirmed(self) -> list[Confirmed]:
        return [record for record in self.records.findings if isinstance(record, Confirmed)]
