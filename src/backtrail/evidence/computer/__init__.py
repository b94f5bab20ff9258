"""What a call does on a computer, found by static analysis: nothing is ever executed."""

from backtrail.evidence.computer.computer import Computer, Plan
from backtrail.evidence.computer.hazards import HAZARDS, Hazard, is_serious
from backtrail.evidence.computer.knowledge import Pattern, load
from backtrail.evidence.computer.languages import language_of

__all__ = ["HAZARDS", "Computer", "Hazard", "Pattern", "Plan", "is_serious", "language_of", "load"]
