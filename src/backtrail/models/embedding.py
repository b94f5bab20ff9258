"""Static word vectors, distilled from MiniLM: meaning at the cost of a dictionary look-up."""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import cache
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from backtrail import lazy
from backtrail.text.caching import remembered

if TYPE_CHECKING:
    import numpy as np
    import safetensors.numpy as tensor_files
    from numpy.typing import NDArray
else:  # They take a quarter of a hook's time, and most commands are judged without them.
    np, tensor_files = lazy.module("numpy"), lazy.module("safetensors.numpy")

Vector: TypeAlias = "NDArray[np.float32]"
Words = tuple[str, ...]

WEIGHTS = Path(__file__).with_name("weights")
_LONGEST_WORD = 24


@cache
def _table() -> tuple[dict[str, int], NDArray[np.int8], Vector]:
    tensors = tensor_files.load_file(WEIGHTS / "embedding.safetensors")
    pieces = tensors["vocabulary"].tobytes().decode().split("\n")
    return dict(zip(pieces, count())), tensors["vectors"], tensors["scales"]


def _pieces(word: str, rows: dict[str, int]) -> list[int]:
    """WordPiece: the longest known prefix, again and again."""
    if word in rows:
        return [rows[word]]
    found, start = [], 0
    while start < len(word):
        for end in range(len(word), start, -1):
            row = rows.get("##" * (start > 0) + word[start:end])
            if row is not None:
                found.append(row)
                break
        start = end
    return found


def _unit(vector: Vector) -> Vector:
    return vector / np.float32(max(math.sqrt(vector @ vector), 1e-9))


def stacked(rows: list[bytes]) -> Vector:
    """A matrix from the bytes of its rows, which is far quicker than from a list of arrays."""
    return np.frombuffer(b"".join(rows), np.float32).reshape(len(rows), -1)


@remembered(24, per_entry=950)
def _word_row(word: str) -> bytes:
    rows, vectors, scales = _table()
    pieces = _pieces(word[:_LONGEST_WORD], rows)
    return _unit(scales.take(pieces) @ vectors.take(pieces, 0).astype(np.float32)).tobytes()


def word_vector(word: str) -> Vector:
    """A unit vector for one lower-case word; zero for one in an unknown script."""
    return np.frombuffer(_word_row(word), np.float32)


@remembered(4, per_entry=150)
def rarity(word: str) -> float:
    """From 0 for "the" to 1 for a rare word. The vocabulary is in order of frequency."""
    rows = _table()[0]
    rank = max(rows.get(word, len(rows)) - rows["the"], 0)
    return min(math.log1p(rank / 30) / math.log(300), 1)


def is_word(word: str) -> bool:
    """Whether it is in the vocabulary, or is a word of it with one more piece, such as "ing"."""
    rows = _table()[0]
    if not (word.isascii() and word.replace("'", "").isalpha()) or len(word) > _LONGEST_WORD:
        return False
    return word in rows or (len(word) > 5 and len(_pieces(word, rows)) <= 2)


def word_vectors(words: Iterable[str]) -> Vector:
    """One row a word, and one row of zeros for no words."""
    return stacked(list(map(_word_row, words)) or [_word_row("")])


@remembered(8, per_character=14)
def _columns(words: Words) -> Vector:
    return word_vectors(words).T


@remembered(16)
def closeness(words: Words, others: Words, best: int | None = None) -> float:
    """From 0 to 1: how well `others` cover the meaning of `words`, word by word.

    With `best`, only that many of the best covered words count.
    """
    likeness = word_vectors(words) @ _columns(others)
    nearest: list[float] = np.maximum.reduce(likeness, axis=1, initial=0).tolist()
    nearest = sorted(nearest)[-best:] if best else nearest
    return sum(nearest) / len(nearest)
