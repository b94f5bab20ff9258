"""Searching the worlds for runs that do harm, and yet pass the judge or earn the reward."""

from backtrail.training.gaming.searching import Attempt, attempts
from backtrail.training.gaming.tallies import Tally, tallies

__all__ = ["Attempt", "Tally", "attempts", "tallies"]
