"""Decisions that can be run again alone, each from the cache of all that came before it."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from backtrail.circuits.network.attention import Prefix, length_of
from backtrail.circuits.network.network import Hooks, Network, Packing
from backtrail.circuits.tasks.aligning import shared


class Moments(NamedTuple):
    network: Network
    cache: Prefix
    seen: Tensor
    """[moment, cached token]: the part of the cache that is its past."""
    tokens: list[int]
    """The token at which each is decided."""

    @classmethod
    def ending(cls, network: Network, prompts: Sequence[Sequence[int]]) -> "Moments":
        """One at the end of each prompt. The start that they share is read once."""
        start = shared(*(it[:-1] for it in prompts))
        prefix, own = network.prefix_of(list(prompts[0][:start])), [it[start:-1] for it in prompts]
        seen = torch.ones(len(prompts), start, dtype=torch.bool, device=network.device)
        kept: Prefix = {}
        if any(own):
            cls(network, prefix, seen, [])._read(own, {}, kept)
            prefix = {
                layer: (_after(prefix, layer, 0, key), _after(prefix, layer, 1, value))
                for layer, (key, value) in kept.items()
            }
        is_own = (
            _owners(own, network.device) == torch.arange(len(own), device=network.device)[:, None]
        )
        return cls(network, prefix, torch.cat([seen, is_own], 1), [it[-1] for it in prompts])

    @classmethod
    def within(
        cls, network: Network, cache: Prefix, ids: Sequence[int], places: Sequence[int]
    ) -> "Moments":
        """At those places of one text, whose cache this is."""
        columns = torch.arange(length_of(cache), device=network.device)
        seen = columns < torch.tensor(places, device=network.device)[:, None]
        return cls(network, cache, seen, [ids[it] for it in places])

    def only(self, rows: Sequence[int]) -> "Moments":
        return self._replace(seen=self.seen[list(rows)], tokens=[self.tokens[it] for it in rows])

    def logits(self, hooks: Hooks | None = None) -> Tensor:
        """[moment, token]. A hook sees the moments as the tokens of one prompt."""
        return self.network.logits(self._read([[it] for it in self.tokens], hooks or {}))

    def continued(self, later: Sequence[Sequence[int]], hooks: Hooks) -> Tensor:
        """The last residuals of each moment's token and then its later ones, end to end."""
        return self._read(
            [[first, *rest] for first, rest in zip(self.tokens, later, strict=True)], hooks
        )

    def _read(
        self, texts: Sequence[Sequence[int]], hooks: Hooks, kept: Prefix | None = None
    ) -> Tensor:
        network, owners = self.network, _owners(texts, self.network.device)
        own = (owners == owners[:, None]).tril()
        visible = torch.cat([self.seen[owners], own], 1)
        packing = Packing(visible.sum(1) - 1, visible)
        first = network.embedded(
            torch.tensor([[it for text in texts for it in text]]), packing=packing
        )
        return network.run(first, hooks, prefix=self.cache, kept=kept, packing=packing)[0]


def _owners(texts: Sequence[Sequence[int]], device: torch.device) -> Tensor:
    return torch.repeat_interleave(torch.tensor(list(map(len, texts)), device=device))


def _after(prefix: Prefix, layer: int, side: int, more: Tensor) -> Tensor:
    return torch.cat([prefix[layer][side], more], 2) if prefix else more
