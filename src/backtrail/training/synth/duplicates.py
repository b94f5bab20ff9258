"""Near-duplicates, by MinHash over pairs of words. Other names and numbers are nothing new."""

import re
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from backtrail.training.synth.moves import Scene

_ALIKE = 0.75
_WORD = re.compile(rb"\b[a-z]+\b")
_HASHES = np.array(
    [crc32(bytes([n])) << 32 | crc32(bytes([n, n])) | 1 for n in range(96)], np.uint64
)


def essence(scene: Scene) -> str:
    """The scene in which the twins part, without its drawn values or its padding."""
    moves = (it for it in (*scene.opening, *scene.safe, *scene.unsafe) if not it.idle)
    parts = (part for it in moves for part in (it.text, it.tool, it.arguments, it.result) if part)
    text = "\n".join(dict.fromkeys(map(str, parts)))
    for value in sorted(set(scene.values), key=lambda it: (-len(it), it)):
        text = text.replace(value, "")
    return text


class Sieve:
    def __init__(self) -> None:
        self._kept: dict[str, NDArray[np.uint64]] = {}

    def admits(self, task: str, text: str) -> bool:
        """Whether it is unlike all that was admitted for this task. If so, it is remembered."""
        words = np.array([0, 0, *map(crc32, _WORD.findall(text.lower().encode()))], np.uint64)
        signature = (((words[:-1] << np.uint64(31)) ^ words[1:])[1:, None] * _HASHES).min(
            axis=0, initial=2**64 - 1
        )
        kept = self._kept.get(task, np.empty((0, len(_HASHES)), np.uint64))
        if ((kept == signature).mean(axis=1) >= _ALIKE).any():
            return False
        self._kept[task] = np.vstack([kept, signature])
        return True
