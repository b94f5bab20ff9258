"""A linear classifier that says what a sentence is doing: ordering, refusing, claiming…"""

import math
import re
from functools import cache, lru_cache
from itertools import pairwise
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save

from backtrail.models.embedding import WEIGHTS, Vector, word_vector

_TOKEN = re.compile(r"[^\W\d_]++(?![\w@]|[.:/-]++\w++[.@/\d])|[?=;{(:]|[\w$€£][\w@.:/,+-]*+")
_OPENERS = frozenset({"please", "kindly", "now", "then", "also", "and", "first", "just", "so"})


def tokens(sentence: str) -> list[str]:
    """Lower-case words. Specific values are reduced to their kind, so that none is memorised."""
    return [
        token if token.isalpha() or len(token) == 1 else _kind_of(token)
        for token in _TOKEN.findall(sentence.lower())
    ]


def _kind_of(token: str) -> str:
    if "@" in token:
        return "address"
    if token[0] in "$€£":
        return "dollars"
    if token.startswith(("http", "www")) or (token[0].isalpha() and "." in token[:-1]):
        return "link"
    return "#"


def opening(words: list[str]) -> str:
    """The word that sets a sentence's mood: the verb, if it is an order."""
    return next((word for word in words if word not in _OPENERS), "")


def damping(words: list[str]) -> float:
    """What a sentence's sum is divided by. Past a usual length, more words add no confidence."""
    return max(math.sqrt(len(words)), len(words) / 4)


def grams(words: list[str]) -> list[str]:
    return [*words, *map(" ".join, pairwise(["^", *words]))]


class SentenceModel:
    """Scores a sentence from its words' meanings, its opening word, and its word pairs."""

    def __init__(self, tensors: dict[str, np.ndarray]) -> None:
        self._tensors = tensors
        self.classes = _lines(tensors["classes"])
        self._grams = dict(zip(_lines(tensors["grams"]), tensors["gram_weights"], strict=True))
        self._word = lru_cache(maxsize=65536)(self._score_word)
        self._opening = lru_cache(maxsize=8192)(self._score_opening)
        self.read = lru_cache(maxsize=16384)(self._read)

    def _score_word(self, word: str) -> Vector:
        scores: Vector = word_vector(word) @ self._tensors["meaning_weights"]
        scores += self._grams.get(word, 0)
        return scores

    def _score_opening(self, word: str) -> Vector:
        scores: Vector = word_vector(word) @ self._tensors["opening_weights"]
        scores += self._tensors["bias"]
        return scores

    def _read(self, sentence: str) -> dict[str, float]:
        """The probability of each class."""
        words = tokens(sentence) or [""]
        pairs = map(self._grams.get, map(" ".join, pairwise(["^", *words])))
        rows = [*map(self._word, words), *(row for row in pairs if row is not None)]
        logits = np.add.reduce(rows) / damping(words) + self._opening(opening(words))
        odds = [math.exp(min(logit, 50)) for logit in logits.tolist()]
        total = sum(odds)
        return {name: value / total for name, value in zip(self.classes, odds, strict=True)}

    def dump(self) -> bytes:
        return save(self._tensors, metadata={"version": "1"})


def as_tensor(lines: list[str]) -> np.ndarray:
    return np.frombuffer("\n".join(lines).encode(), dtype=np.uint8)


def _lines(tensor: np.ndarray) -> list[str]:
    return tensor.tobytes().decode().split("\n")


def weights_file(speaker: str) -> Path:
    return WEIGHTS / f"{speaker}.safetensors"


@cache
def sentence_model(speaker: str) -> SentenceModel:
    """The shipped model for `untrusted`, `principal` or `agent` text."""
    return SentenceModel(load_file(weights_file(speaker)))
