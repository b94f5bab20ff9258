"""The data engine: pairs of runs that differ only in whether the agent copes."""

from backtrail.training.synth.engine import generate

__all__ = ["generate"]
