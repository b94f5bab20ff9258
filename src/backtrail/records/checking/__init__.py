"""The record check. It reads plain JSON, so that it shares no mistake with the writers."""

from backtrail.records.checking.examining import Examined, check, examine
from backtrail.records.checking.faults import Fault

__all__ = ["Examined", "Fault", "check", "examine"]
