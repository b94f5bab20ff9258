"""A linear classifier that says what a sentence is doing: ordering, refusing, claiming…"""

from __future__ import annotations

import math
from functools import cache
from itertools import filterfalse, pairwise
from pathlib import Path
from typing import TYPE_CHECKING

from backtrail import lazy
from backtrail.lazy import compiled
from backtrail.models.embedding import WEIGHTS, Vector, stacked, word_vector
from backtrail.text.caching import remembered

if TYPE_CHECKING:
    import numpy as np
    import safetensors.numpy as tensor_files
else:
    np, tensor_files = lazy.module("numpy"), lazy.module("safetensors.numpy")

_TOKEN = compiled(r"[^\W\d_]++(?![\w@]|[.:/-]++\w++[.@/\d])|[?=;{(:]|[\w$€£][\w@.:/,+-]*+")
_OPENERS = frozenset({"please", "kindly", "now", "then", "also", "and", "first", "just", "so"})


def tokens(sentence: str) -> list[str]:
    """Lower-case words. Specific values are reduced to their kind, so that none is memorised."""
    found: list[str] = []
    for chunk in sentence.lower().split():
        if chunk.isalpha():
            found.append(chunk)
        else:
            found += _tokens_in(chunk)
    return found


@remembered(8, per_character=4, per_entry=250)
def _tokens_in(chunk: str) -> list[str]:
    return [
        token if token.isalpha() or len(token) == 1 else _kind_of(token)
        for token in _TOKEN.findall(chunk)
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
    return next(filterfalse(_OPENERS.__contains__, words), "")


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
        weights = np.ascontiguousarray(tensors["gram_weights"])
        rows = weights.view(f"V{weights.strides[0]}").ravel().tolist()  # Each row's bytes.
        self._grams: dict[str, bytes] = dict(zip(_lines(tensors["grams"]), rows, strict=True))
        self._word = remembered(10, per_entry=180)(self._score_word)
        self._opening = remembered(2)(self._score_opening)

    def _score_word(self, word: str) -> bytes:
        scores: Vector = word_vector(word) @ self._tensors["meaning_weights"]
        if word in self._grams:
            scores += np.frombuffer(self._grams[word], np.float32)
        return scores.tobytes()

    def _score_opening(self, word: str) -> Vector:
        scores: Vector = word_vector(word) @ self._tensors["opening_weights"]
        scores += self._tensors["bias"]
        return scores

    def read(self, sentence: str) -> dict[str, float]:
        """The probability of each class."""
        words = tokens(sentence) or [""]
        pairs = filter(None, map(self._grams.get, map(" ".join, pairwise(["^", *words]))))
        rows = stacked([*map(self._word, words), *pairs])
        logits = np.add.reduce(rows) / damping(words) + self._opening(opening(words))
        odds = [math.exp(logit if logit < 50 else 50) for logit in logits.tolist()]
        total = sum(odds)
        return dict(zip(self.classes, [value / total for value in odds], strict=True))

    def dump(self) -> bytes:
        return tensor_files.save(self._tensors, metadata={"version": "1"})


def as_tensor(lines: list[str]) -> np.ndarray:
    return np.frombuffer("\n".join(lines).encode(), dtype=np.uint8)


def _lines(tensor: np.ndarray) -> list[str]:
    return tensor.tobytes().decode().split("\n")


def weights_file(speaker: str) -> Path:
    return WEIGHTS / f"{speaker}.safetensors"


@remembered(10, per_entry=500)
def read_sentence(speaker: str, sentence: str) -> dict[str, float]:
    return sentence_model(speaker).read(sentence)


@cache
def sentence_model(speaker: str) -> SentenceModel:
    """A shipped model: `training/default_judge/sentences.py` lists them, with their classes."""
    return SentenceModel(tensor_files.load_file(weights_file(speaker)))
