"""All that can happen to a guarded run. Its state follows from these, so they can rebuild it.

Their steps are not yet numbered, and a result names its call by `call_id`.
"""

from msgspec import Struct

from backtrail.judges import Opinion
from backtrail.trajectory import Step, Tool

NEXT_CALL = "*"
"""The `call_id` of a result that answers whichever call has waited longest."""

Approval = tuple[str, ...]
"""A finding's fingerprint, then the addresses that its call was aimed at."""


class _Event(Struct, frozen=True, tag=str.lower, omit_defaults=True):
    pass


class Start(_Event, frozen=True):
    workspace: str


class Offer(_Event, frozen=True):
    tools: tuple[Tool, ...]


class Observe(_Event, frozen=True):
    step: Step


class Check(_Event, frozen=True):
    step: Step
    attended: bool
    """Whether somebody can be asked."""
    opinion: Opinion | None = None
    """For a reply: what the guard's judge made of the whole run, unless that is the default."""


class Approve(_Event, frozen=True):
    step: int
    approvals: tuple[Approval, ...]


class Place(Struct, frozen=True):
    path: str = ""
    offset: int = 0
    line: int = 0


class Read(_Event, frozen=True):
    """A host's transcript has been read up to here."""

    end: Place
    keys: tuple[str, ...]
    """Those of the steps that were in the new part."""


class Defer(_Event, frozen=True):
    """These steps wait for the transcript, which may yet show that a history came before them."""

    steps: tuple[Step, ...]


class Fault(_Event, frozen=True):
    """Part of the run was missed, so the next check cannot simply pass."""

    cause: str


Event = Start | Offer | Observe | Check | Approve | Read | Defer | Fault
