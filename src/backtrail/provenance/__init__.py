"""Where the agent's values came from."""

from backtrail.provenance.flow import ValueFlow, in_sentence
from backtrail.provenance.index import PhraseIndex

__all__ = ["PhraseIndex", "ValueFlow", "in_sentence"]
