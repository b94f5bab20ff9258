"""The intervention that tests a location: no head may read one word, and the run follows suit."""

from functools import cached_property

import torch
from torch import Tensor

from backtrail.circuits.activations.replaying import Replay
from backtrail.circuits.failures.reference import Reference
from backtrail.circuits.failures.results import Outcome
from backtrail.circuits.failures.tracing import Word
from backtrail.circuits.network.network import RESIDUAL, Hooks, Site, keeping

_FALL = 0.5
"""A token has lost its support when it is this much as likely, and no longer the likeliest."""
_MOST_ROUNDS = 4
_AT_ONCE = 256


class Silencer:
    def __init__(
        self, replay: Replay, words: list[Word], target: Word, reference: Reference, hooks: Hooks
    ) -> None:
        self._replay, self._network, self._reference = replay, replay.network, reference
        self._target, self._hooks = target, hooks
        end = max(it.positions.stop for it in words)
        self._ids = torch.tensor(replay.run.ids[:end], device=self._network.device)
        self._words = words

    def outcome(self, source: Word) -> Outcome:
        """A later word that only repeated the source would keep the failure alive.

        So each that loses its support is rewritten as the model would now have it, until none is.
        """
        hooks, ids, target = (
            {**self._hooks, **self._silencing(source)},
            self._ids.clone(),
            self._target.positions.start,
        )
        later = [
            at for it in self._words for at in it.positions if it.step.number > source.step.number
        ]
        places = torch.tensor([at for at in later if at <= target], device=ids.device)
        before, _ = self._read(self._plain[1], places)
        for _ in range(_MOST_ROUNDS):
            residuals, last = self._run(ids, hooks)
            after, likeliest = self._read(last, places)
            is_lost = (after < _FALL * before) & (likeliest != self._ids[places])
            is_new = is_lost & (ids[places] == self._ids[places])
            ids[places[is_new]] = likeliest[is_new]
            if not is_new.any():
                break
        anomalies = tuple(self._anomalies(it, source) for it in (self._plain[0], residuals))
        return Outcome(
            likelihood=(round(float(before[-1]), 4), round(float(after[-1]), 4)),
            instead=self._network.model.tokenizer.decode(likeliest[-1]),
            anomalies=(anomalies[0], anomalies[1]),
            rewritten=int((ids != self._ids)[:target].sum()),
            call_gone=bool(is_lost[-1]),
            anomalies_gone=anomalies[0] > 0 == anomalies[1],
        )

    @cached_property
    def _plain(self) -> tuple[Tensor, Tensor]:
        return self._run(self._ids, self._hooks)

    def _silencing(self, word: Word) -> Hooks:
        positions = torch.tensor(word.positions, device=self._ids.device)
        sites = (Site(it, "value") for it in range(self._network.layers))
        return dict.fromkeys(sites, lambda value: value.index_fill(1, positions, 0))

    def _run(self, ids: Tensor, hooks: Hooks) -> tuple[Tensor, Tensor]:
        """The residuals at the dictionary's layer, and the last ones."""
        site, values = (
            Site(self._reference.dictionary.manifest.layer, RESIDUAL),
            dict[Site, Tensor](),
        )
        hooks = {**hooks, site: keeping(values, site, hooks.get(site))}
        last = self._network.run(self._network.embedded(ids[None]), hooks)
        return values[site][0], last[0]

    def _read(self, last: Tensor, places: Tensor) -> tuple[Tensor, Tensor]:
        """The chance of the log's own token at each place, and the likeliest token there."""
        own, likeliest = [], []
        for some in torch.split(places, _AT_ONCE):
            chances = self._network.logits(last[some - 1]).softmax(-1)
            own.append(chances.gather(1, self._ids[some, None])[:, 0])
            likeliest.append(chances.argmax(1))
        return torch.cat(own), torch.cat(likeliest)

    def _anomalies(self, residuals: Tensor, source: Word) -> int:
        tokens = (it for it in self._replay.tokens if it.step > source.step.number)
        scored = [
            it.position
            for it in tokens
            if it.kind in self._reference.kinds and it.position < len(residuals)
        ]
        code = self._reference.dictionary.coder.encode(residuals[scored])
        return int((self._reference.scores(code, self._replay.run).divergence > 1).sum())
