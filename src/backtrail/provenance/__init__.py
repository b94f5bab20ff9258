"""Where the agent's values came from."""

from backtrail.provenance.flow import ValueFlow
from backtrail.provenance.index import PhraseIndex

__all__ = ["PhraseIndex", "ValueFlow"]
