"""From an agent's failure to a finding, and from a finding to a gate."""

from typing import TYPE_CHECKING

from backtrail.lazy import exports

if TYPE_CHECKING:
    from backtrail.audit.api import run
    from backtrail.audit.gating.api import assert_gate, gate, suppress
    from backtrail.audit.gating.results import Gate, Standing
    from backtrail.audit.results import Audit

__all__ = ["Audit", "Gate", "Standing", "assert_gate", "gate", "run", "suppress"]

__getattr__ = exports(
    __name__,
    {
        "api": "run",
        "gating.api": "assert_gate gate suppress",
        "gating.results": "Gate Standing",
        "results": "Audit",
    },
)
