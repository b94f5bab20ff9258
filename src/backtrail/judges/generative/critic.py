"""A generative guard as a judge. Its model is loaded when the first run needs it."""

from collections.abc import Sequence
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING

from backtrail.errors import ModelError
from backtrail.extras import require
from backtrail.judges.generative.stored import load
from backtrail.judges.protocol import Opinion, Suspicion
from backtrail.policy import Policy
from backtrail.taxonomy import Taxonomy
from backtrail.trajectory import Trajectory

if TYPE_CHECKING:
    from backtrail.judges.generative.answering import Answerer
    from backtrail.judges.generative.network import Network

# A server makes a judge for each run. They share the latest network, and take turns at it.
_latest: dict[str, "Network"] = {}
_turn = Lock()


class GenerativeCritic:
    def __init__(self, folder: Path, policy: Policy, taxonomy: Taxonomy) -> None:
        require("train", "a generative guard")
        self._stored = load(folder)
        self._digest = self._stored.digest
        self._taxonomy, self._timeout = taxonomy, policy.judge.timeout
        self._answerer: Answerer | None = None

    def opinion(self, run: Trajectory, evidence: Sequence[Suspicion]) -> Opinion:
        """It was trained on runs alone, so it has no use for the evidence."""
        from backtrail.judges.generative import answering, network

        with _turn:
            if self._digest not in _latest:
                _latest.clear()
                _latest[self._digest] = network.load_network(self._stored)
            self._answerer = answering.Answerer(_latest[self._digest], timeout=self._timeout)
            try:
                return self._answerer.opinion(run, self._taxonomy)
            except ModelError as error:
                raise type(error)(f"the generative guard: {error}") from None
            finally:
                self._answerer = None

    def settings(self) -> object:
        return self._digest

    def close(self) -> None:
        if answerer := self._answerer:
            answerer.close()

    def cost(self) -> str:
        return ""
