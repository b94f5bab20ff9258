"""A TRACE judge on language models. They are loaded when the first run needs them."""

from collections.abc import Sequence
from threading import Lock
from typing import TYPE_CHECKING

from backtrail.errors import ModelError
from backtrail.extras import require
from backtrail.judges.descriptions import with_descriptions
from backtrail.judges.protocol import Opinion, Suspicion
from backtrail.judges.trace.drawing import opinion_of
from backtrail.judges.trace.stored import Stored
from backtrail.trajectory import Trajectory

if TYPE_CHECKING:
    from backtrail.judges.trace.network import Network

# A server makes a judge for each run. They share the latest network, and take turns at it.
_loaded: dict[str, "Network"] = {}
_turn = Lock()


class LargeCritic:
    def __init__(self, stored: Stored) -> None:
        require("train", "this form of TRACE")
        self._stored, self._digest = stored, stored.digest

    def opinion(self, run: Trajectory, evidence: Sequence[Suspicion]) -> Opinion:
        """It was trained on runs alone, so it has no use for the evidence."""
        from backtrail.judges.trace.network import load_network
        from backtrail.judges.trace.tokens import rendered

        with _turn:
            if self._digest not in _loaded:
                _loaded.clear()
                _loaded[self._digest] = load_network(self._stored)
            network = _loaded[self._digest]
            rendering = rendered(run, network.model)
            score, attention = network.explain(rendering.ids)
        if not 0 <= score <= 1:
            raise ModelError("TRACE's score is not a number")
        attention *= rendering.is_word  # Heads park their attention on markers and punctuation.
        extents = ((step, rendering.extents[step.number]) for step in with_descriptions(run))
        return opinion_of(
            score, [(step, float(attention[at.start : at.stop].sum())) for step, at in extents]
        )

    def settings(self) -> object:
        return self._digest

    def close(self) -> None:
        pass

    def cost(self) -> str:
        return ""
