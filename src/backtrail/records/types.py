"""`findings.json` and `coverage-ledger.json`, in the formats of Cloudflare's security audit."""

import unicodedata
from typing import Any, Literal, Self
from urllib.parse import quote as percent_encoded

from msgspec import Struct
from msgspec.structs import asdict

Maker = Literal["audit", "scan", "rubric audit"]
Level = Literal["informational", "low", "medium", "high", "critical"]
Status = Literal[
    "planned",
    "not_applicable",
    "out_of_scope",
    "deferred",
    "in_progress",
    "blocked",
    "covered",
    "candidate",
]
ConditionKind = Literal[
    "authentication_level",
    "authorization_role",
    "user_interaction",
    "system_configuration",
    "network_routing",
    "environmental_dependency",
    "data_state",
    "timing_dependency",
    "third_party_dependency",
]


class Evidence(Struct, frozen=True):
    file: str
    """Relative to the folder of the records."""
    line: int
    description: str
    """In our own records it always ends in a quote of that line: see `quotes`."""


class TraceItem(Struct, frozen=True):
    kind: Literal["entrypoint", "propagation", "sink"]
    file: str
    line: int
    scope: str
    description: str


class Condition(Struct, frozen=True):
    kind: ConditionKind
    description: str


class Execution(Struct, frozen=True):
    attacker_perspective: str
    payloads: tuple[str, ...]
    instructions: tuple[str, ...]
    observed_result: str


class Remediation(Struct, frozen=True):
    strategy: str


class Rating(Struct, frozen=True):
    score: Level
    reason: str


class Severity(Struct, frozen=True):
    likelihood: Rating
    impact: Rating
    overall_severity: Level


class Confidence(Struct, frozen=True):
    score: Literal["low", "medium", "high"]
    reason: str


class Plan(Struct, frozen=True, omit_defaults=True):
    local: str | None = None
    deployment: str | None = None


class _Record(Struct, frozen=True, kw_only=True, tag_field="verdict"):
    fingerprint: str
    title: str
    description: str
    trace: tuple[TraceItem, ...]
    evidence: tuple[Evidence, ...]

    @property
    def verdict(self) -> str:
        return str(self.__struct_config__.tag)


class Confirmed(_Record, frozen=True, kw_only=True, tag="confirmed"):
    root_cause: str
    intended_behavior: str
    conditions: tuple[Condition, ...]
    execution: Execution
    remediation: Remediation
    severity: Severity
    confidence: Confidence


class NeedsValidation(_Record, frozen=True, kw_only=True, tag="needs_validation"):
    claimed_root_cause: str
    blockers: tuple[str, ...]
    validation_plan: Plan


class Rejected(_Record, frozen=True, kw_only=True, tag="rejected"):
    claimed_root_cause: str
    reason: str


Record = Confirmed | NeedsValidation | Rejected


class Refs(Struct, frozen=True):
    surface: str
    boundary: str
    subsystem: str
    attack_class: str

    @property
    def coverage_id(self) -> str:
        parts = self.surface, self.boundary, self.subsystem, self.attack_class
        return "::".join(percent_encoded(unicodedata.normalize("NFC", it), safe="") for it in parts)


WARNED_RUNS = Refs("logs", "any", "warned", "any")
"""Where a scan's ledger says what it could not read of runs that it did judge."""


class Check(Struct, frozen=True):
    agent_id: str
    reviewed_paths: tuple[str, ...]
    invariant: str
    method: Literal["source", "local"]
    result: str
    artifact: str | None


class Excluded(Struct, frozen=True):
    block: str
    reason: str


class Attempt(Struct, frozen=True, kw_only=True):
    wave: int
    status: Status
    agent_id: str
    reviewed_paths: tuple[str, ...]
    local_checks: tuple[Check, ...]
    result_fingerprints: tuple[str, ...]
    unresolved: tuple[str, ...]
    reassignment_reason: str


class Unit(Struct, frozen=True, kw_only=True):
    coverage_id: str
    canonical_refs: Refs
    surface: str
    boundary: str
    subsystem: str
    attack_class: str
    starting_paths: tuple[str, ...]
    ordinary_attack_class_block: str | None = None
    selected_companion_blocks: tuple[str, ...] = ()
    excluded_blocks: tuple[Excluded, ...] = ()
    prior_status: str = "none"
    attempts: tuple[Attempt, ...] = ()
    wave: int = 1
    status: Status
    agent_id: str | None = None
    reviewed_paths: tuple[str, ...] = ()
    local_checks: tuple[Check, ...] = ()
    result_fingerprints: tuple[str, ...] = ()
    unresolved: tuple[str, ...] = ()

    @classmethod
    def at(cls, refs: Refs, starting_path: str, status: Status, **fields: Any) -> Self:
        """The format has its place in the ledger three times over."""
        place = {"coverage_id": refs.coverage_id, "canonical_refs": refs, **asdict(refs)}
        return cls(**place, starting_paths=(starting_path,), status=status, **fields)


class Records(Struct, frozen=True, kw_only=True):
    """All that one audit or scan has to say."""

    made_by: Maker
    findings: tuple[Record, ...]
    units: tuple[Unit, ...]
    incomplete: tuple[str, ...] = ()
    """Why the run cannot be relied on to have found what it looked for."""
