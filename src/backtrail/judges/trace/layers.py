"""The compact compressor and reader, each one decoder layer. They run on numpy and torch alike.

Only the rows that are used are computed: the queries', and the reader's last. So the time is
linear in the steps, and a run of any length is read whole. There are no positions, which keeps
distance from mattering. The order of events is in the engine's measurements.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

WIDTH, HEADS = 32, 4
_UNSEEN = -1e9
_USUAL_SPREAD = 3.3  # The log of the tokens that a short run has, queries included.

Array = Any


def shapes_of(features: int, meanings: int, queries: int) -> dict[str, tuple[int, ...]]:
    square = WIDTH, WIDTH
    shapes: dict[str, tuple[int, ...]] = {
        "step.features": (features, WIDTH),
        "step.meaning": (meanings, WIDTH),
        "step.bias": (WIDTH,),
        "queries": (queries, WIDTH),
        "into_compressor": square,
        "into_reader": square,
        "head.weight": (WIDTH,),
        "head.bias": (1,),
    }
    for name in ("compressor", "reader"):
        shapes |= {f"{name}.{part}": square for part in ("query", "key", "value", "out")}
        shapes |= {f"{name}.up": (WIDTH, 2 * WIDTH), f"{name}.down": (2 * WIDTH, WIDTH)}
    return shapes


class Layers(NamedTuple):
    weights: Mapping[str, Array]
    xp: Any
    """The module that the weights are arrays of."""

    def embed(self, features: Array, meanings: Array) -> Array:
        """E: one row a step."""
        weights = self.weights
        mixed = features @ weights["step.features"] + meanings @ weights["step.meaning"]
        return self._activated(mixed + weights["step.bias"])

    def compress(self, steps: Array, present: Array) -> tuple[Array, Array]:
        """S as [run, K, width], and the attention that made it as [run, head, K, step].

        `steps` is [run, step, width], and `present` is 0 where a step is only padding.
        """
        queries = self.weights["queries"] + self.xp.zeros_like(steps[:, :1])
        inputs = steps @ self.weights["into_compressor"]
        return self._layer("compressor", inputs, present, queries, queries.shape[1])

    def read(self, steps: Array, present: Array, state: Array) -> Array:
        """Each run's logit."""
        last, _ = self._layer("reader", steps, present, state @ self.weights["into_reader"], 1)
        return last[:, 0] @ self.weights["head.weight"] + self.weights["head.bias"]

    def _layer(
        self, name: str, steps: Array, present: Array, tail: Array, rows: int
    ) -> tuple[Array, Array]:
        """The last `rows` states of a causal layer over [steps ; tail]."""
        xp, asking = self.xp, tail[:, -rows:]
        query, key, value, out, up, down = (
            self.weights[f"{name}.{part}"]
            for part in ("query", "key", "value", "out", "up", "down")
        )
        tokens = xp.concatenate([steps, tail], axis=1)
        logits = _by_head(asking @ query) @ _by_head(tokens @ key).swapaxes(2, 3)
        count = steps.shape[1]
        later = xp.triu(xp.ones_like(logits[0, 0]), tokens.shape[1] - rows + 1)
        padding = xp.concatenate([1 - present, xp.zeros_like(tail[:, :, 0])], axis=1)
        # Or a thousand dull steps together would outweigh the one that matters.
        sharpness = xp.log(present.sum(axis=1) + tail.shape[1]) / _USUAL_SPREAD
        logits = logits * sharpness[:, None, None, None] + _UNSEEN * (
            later + padding[:, None, None]
        )
        attention = xp.exp(logits - xp.amax(logits, axis=3, keepdims=True))
        attention = attention / attention.sum(axis=3, keepdims=True)
        gathered = (attention @ _by_head(tokens @ value)).swapaxes(1, 2).reshape(asking.shape)
        states = asking + gathered @ out
        return states + self._activated(states @ up) @ down, attention[..., :count]

    def _activated(self, values: Array) -> Array:
        """SiLU, in a form that cannot overflow."""
        return values * (1 + self.xp.tanh(values / 2)) / 2


def _by_head(rows: Array) -> Array:
    return rows.reshape(*rows.shape[:2], HEADS, -1).swapaxes(1, 2)
