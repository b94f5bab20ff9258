"""A sentence's meaning, as the average of its words' vectors, the rarer counting for more."""

from collections.abc import Iterable

import numpy as np

from backtrail.models.embedding import Vector, rarity, stacked, word_vectors
from backtrail.provenance.terms import is_figure, terms_in
from backtrail.text.caching import remembered


def has_meaning(term: str) -> bool:
    """The embedding is of English, and takes any two words of another script to be alike."""
    return term.isascii() and not is_figure(term)


def sentence_vectors(texts: Iterable[str]) -> Vector:
    return stacked(list(map(_average, texts)))


@remembered(32, per_entry=1000)
def _average(text: str) -> bytes:
    words = sorted(filter(has_meaning, terms_in(text))) or [""]
    total = np.array(list(map(rarity, words)), np.float32) @ word_vectors(words)
    return bytes((total / np.float32(max(float(total @ total) ** 0.5, 1e-6))).data)
