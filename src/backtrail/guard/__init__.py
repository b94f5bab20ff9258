"""Guarding a live agent: the scan's evidence, weighed before each call and before the reply."""

from typing import TYPE_CHECKING

from backtrail.lazy import exports

if TYPE_CHECKING:
    from backtrail.guard.api import Guard
    from backtrail.guard.decision import Decision
    from backtrail.guard.replaying import Replay, replay

__all__ = ["Decision", "Guard", "Replay", "replay"]

__getattr__ = exports(
    __name__, {"api": "Guard", "decision": "Decision", "replaying": "Replay replay"}
)
