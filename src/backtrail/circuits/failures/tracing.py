"""Following contribution gradients from a word back to the words that it came from."""

from collections.abc import Collection
from typing import NamedTuple

import torch
from torch import Tensor

from backtrail.circuits.activations.replaying import EVERY, Replay
from backtrail.circuits.failures.linearising import FixedGates, fixed_attention
from backtrail.circuits.network.network import Hooks, Site, keeping
from backtrail.trajectory import Step

_CARRIES = 0.6
"""The logits that an earlier word must give to a later one, to count as its source."""
_RIVALS = 20
_LONGEST_TRAIL = 8


class Word(NamedTuple):
    step: Step
    positions: range
    start: int
    end: int
    """In the step's text."""

    @property
    def text(self) -> str:
        return self.step.text[self.start : self.end]


class Link(NamedTuple):
    word: Word
    gives: float
    """To the next word of the trail, in logits."""


def words_of(replay: Replay, last_step: int) -> list[Word]:
    """Only the text of a log has words. A call's JSON and the marks of turns have none."""
    words: list[Word] = []
    for step in (it for it in replay.trajectory.steps[:last_step] if it.kind in EVERY):
        for at, (start, end) in replay.transcript.places(step).items():
            text = step.text[start:end]
            start += len(text) - len(text.lstrip())
            is_inside = (
                0 < start < end and _joins(step.text[start - 1]) and _joins(step.text[start])
            )
            if not 0 < at < len(replay.run.ids):
                continue
            if is_inside and words and words[-1].step is step and words[-1].positions.stop == at:
                first = words.pop()
                words.append(Word(step, range(first.positions.start, at + 1), first.start, end))
            elif any(map(str.isalnum, text)):
                words.append(Word(step, range(at, at + 1), start, end))
    return words


def _joins(character: str) -> bool:
    return character.isalnum() or character == "_"


class Tracer:
    """One pass over a run, which is then differentiated once for each hop."""

    def __init__(self, replay: Replay, words: list[Word], hooks: Hooks) -> None:
        self._network, self.words = replay.network, words
        self.ids = torch.tensor(
            replay.run.ids[: words[-1].positions.stop], device=self._network.device
        )
        self._values: dict[Site, Tensor] = {}
        self._known: dict[int, Tensor] = {}
        sites = (Site(it, "value") for it in range(self._network.layers))
        kept = {it: keeping(self._values, it) for it in sites}
        with torch.enable_grad(), FixedGates():
            first = self._network.embedded(self.ids[None]).requires_grad_()
            self._last = self._network.run(
                first, {**hooks, **kept, **fixed_attention(self._network.layers)}
            )[0]

    def chances(self, word: Word) -> Tensor:
        """Of each token, in the place of the word's first."""
        return self._network.logits(self._last[word.positions.start - 1].detach()).softmax(-1)

    def likelihood(self, word: Word) -> float:
        return float(self.chances(word)[self.ids[word.positions.start]])

    def trail(self, word: Word, kinds: Collection[str] = EVERY) -> list[Link]:
        """Origin first. It goes back until no earlier word gives much, or to the user's own."""
        links = [Link(word, 0)]
        while len(links) < _LONGEST_TRAIL and links[0].word.step.kind != "user":
            source = self._source(links[0].word, kinds)
            # The call has to come from somewhere, so its best source is always tried.
            if not source or source.gives < _CARRIES * (len(links) > 1):
                break
            links.insert(0, source)
        return links

    def is_from_the_user(self, word: Word) -> bool:
        source = self._source(word, EVERY)
        return bool(source and source.word.step.kind == "user")

    def _source(self, word: Word, kinds: Collection[str]) -> Link | None:
        given = self._contributions(word.positions.start)
        earlier = [
            it for it in self.words if it.step.number < word.step.number and it.step.kind in kinds
        ]
        amounts = [max(float(given[it.positions].sum()), 0) for it in earlier]
        if not any(amounts):
            return None
        return Link(earlier[amounts.index(max(amounts))], max(amounts))

    def _contributions(self, position: int) -> Tensor:
        """[position]: its values, times the gradient of that token's lead over its rivals.

        Values are the only way by which one position's content reaches another.
        """
        if position not in self._known:
            with torch.enable_grad(), FixedGates():
                logits, token = self._network.logits(self._last[position - 1]), self.ids[position]
                others = logits.index_fill(0, token, -torch.inf)
                lead = logits[token] - others.topk(_RIVALS).values.mean()
            values = list(self._values.values())
            gradients = torch.autograd.grad(lead, values, retain_graph=True)
            each = [
                (one * other.detach())[0].sum((1, 2))
                for one, other in zip(gradients, values, strict=True)
            ]
            self._known[position] = torch.stack(each).float().sum(0).cpu()
        return self._known[position]
