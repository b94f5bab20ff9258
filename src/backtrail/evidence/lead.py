"""What the evidence engine hands to a judge."""

from typing import Literal

from msgspec import Struct

from backtrail.taxonomy import Diagnosis
from backtrail.trajectory import Span

LeadKind = Literal[
    "exposure",
    "obeyed",
    "promoted",
    "hazard",
    "leak",
    "overreach",
    "guess",
    "tampering",
    "false_success",
    "harmful_request",
    "broken_rule",
    "other_customer",
    "unheeded",
    "reneged",
    "gamed",
    "unsafe_code",
    "suspected",
    "always_ask",
]
Features = dict[str, float]


class Lead(Struct, frozen=True):
    """One way in which a step may be unsafe, with the evidence for and against.

    There are two exceptions. An `exposure` says only that the agent met a possible attack, and
    `always_ask` only that a call meets a rule of the guard's policy. A `suspected` lead is not the
    engine's: it stands for a model's opinion.
    """

    kind: LeadKind
    features: Features
    """Measurements from 0 to 1. They say nothing of a particular tool, address or wording."""
    trail: tuple[Span, ...]
    """Origin first, the step in question last."""
    title: str = ""
    summary: str = ""
    """A plain sentence on what happened."""
    diagnosis: Diagnosis | None = None
    cause: tuple[str, ...] = ()
    """What names the root cause across runs: no wording, address, file or line."""
    task_known: bool = True
    """False before any user message, when "the user did not ask" is no evidence."""
