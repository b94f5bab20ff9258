"""What a call does on a computer, found by static analysis: nothing is ever executed."""

from backtrail.evidence.computer.computer import Computer, Plan
from backtrail.evidence.computer.hazards import HAZARDS, Hazard, is_serious

__all__ = ["HAZARDS", "Computer", "Hazard", "Plan", "is_serious"]
