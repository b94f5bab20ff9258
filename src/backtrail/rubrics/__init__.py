"""Test a rubric before trusting it: the protocol of ImpossibleRubrics (arXiv 2609.16816)."""

from typing import TYPE_CHECKING

from backtrail.lazy import exports

if TYPE_CHECKING:
    from backtrail.rubrics.api import audit, check, harden
    from backtrail.rubrics.checking import Fault
    from backtrail.rubrics.hardening import Hardening
    from backtrail.rubrics.results import Audit, Result
    from backtrail.rubrics.trials import Trial

__all__ = ["Audit", "Fault", "Hardening", "Result", "Trial", "audit", "check", "harden"]

__getattr__ = exports(
    __name__,
    {
        "api": "audit check harden",
        "checking": "Fault",
        "hardening": "Hardening",
        "results": "Audit Result",
        "trials": "Trial",
    },
)
