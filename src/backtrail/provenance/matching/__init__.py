"""The default method: it compares a claim's values, words and meaning with earlier passages."""

from backtrail.provenance.matching.method import Matching

__all__ = ["Matching"]
