"""A model's one pass over some tokens, kept so that any stretch of them can be questioned.

Positions are those of the tokens asked about. A token is predicted by the one before it, so the
rows that are computed are one earlier.
"""

from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any, NamedTuple

import torch
from torch import Tensor
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

from backtrail.errors import UsageError
from backtrail.models.language import LanguageModel

_NAME = "backtrail"
_ROWS_A_PASS = 512


class _Layer(NamedTuple):
    """Each tensor is [1, head, token, width], with positions already encoded."""

    queries: Tensor
    keys: Tensor
    values: Tensor
    scaling: float
    reach: int | None
    """Its sliding window, if it has one."""


class _Pass(NamedTuple):
    """A forward pass that goes on from the first `start` tokens in `layers`."""

    layers: dict[torch.nn.Module, _Layer]
    start: int
    positions: Tensor
    is_kept: bool


_current: ContextVar[_Pass | None] = ContextVar("pass", default=None)


class Reading:
    def __init__(self, model: LanguageModel, ids: Tensor) -> None:
        """Nothing is read until a question needs it."""
        self._model = model
        self._ids = ids.to(model.device)
        self._layers: dict[torch.nn.Module, _Layer] = {}
        self.length = 0
        """How many tokens have been read."""

    @torch.inference_mode()
    def read_to(self, end: int) -> None:
        while (start := self.length) < end:
            # Only the first pass can do without a mask, whose size is rows times columns.
            stop = min(end, start + _ROWS_A_PASS) if start else end
            positions = self._range(start, stop)
            visible = self._range(0, stop) <= positions[:, None] if start else None
            self._forward(_Pass(self._layers, start, positions, is_kept=True), visible)
            if not self._layers:
                raise UsageError(f"transformers does not expose {self._model.name}'s attention")
            self.length = stop

    def attention(self, positions: Tensor) -> Iterator[Tensor]:
        """For each layer, [head, position, earlier token]: what it read to write those tokens."""
        rows = positions.to(self._model.device) - 1
        self.read_to(end := int(rows.max()) + 1)
        distances = rows[:, None] - self._range(0, end)
        for layer in self._layers.values():
            keys = layer.keys[0, :, :end].float()
            # Query heads that share their keys are neighbours.
            queries = layer.queries[0, :, rows].float().reshape(len(keys), -1, keys.shape[-1])
            logits = (queries * layer.scaling @ keys.mT).view(-1, len(rows), end)
            unseen = (distances < 0) | (distances >= (layer.reach or end))
            yield logits.masked_fill_(unseen, -torch.inf).softmax(-1)

    def likelihoods(self, positions: Tensor, visible: Tensor) -> Tensor:
        """The log-probability of those tokens, for each row of `visible`: [trial, earlier token].

        Only the stretch from the first position to the last is run again.
        """
        positions, visible = positions.to(self._model.device), visible.to(self._model.device)
        rows = self._range(int(positions[0]) - 1, int(positions[-1]))
        self.read_to(int(rows[-1]) + 1)
        batches = torch.split(visible, max(_ROWS_A_PASS // len(rows), 1))
        return torch.cat([self._retry(rows, positions, batch) for batch in batches]).cpu()

    @torch.inference_mode()
    def _retry(self, rows: Tensor, positions: Tensor, visible: Tensor) -> Tensor:
        """The trials stand side by side in one sequence, and so share one copy of the keys."""
        trials, start = len(visible), int(rows[0])
        earlier = visible[:, :start].repeat_interleave(len(rows), 0)
        apart = torch.eye(trials, dtype=torch.bool, device=rows.device)
        own = torch.kron(apart, rows <= rows[:, None])
        scored = (self._range(0, trials)[:, None] * len(rows) + positions - 1 - start).flatten()
        retry = _Pass(self._layers, start, rows.repeat(trials), is_kept=False)
        logits = self._forward(retry, torch.cat([earlier, own], 1), scored).logits[0].float()
        expected = self._ids[positions].repeat(trials)
        losses = torch.nn.functional.cross_entropy(logits, expected, reduction="none")
        return -losses.view(trials, -1).sum(1)

    def _forward(self, this: _Pass, visible: Tensor | None, scored: Tensor | None = None) -> Any:
        network = self._model.network
        inputs = {
            "input_ids": self._ids[this.positions][None],
            "position_ids": this.positions[None],
            "attention_mask": None if visible is None else visible[None, None],
            "use_cache": False,
        }
        network.set_attn_implementation(_NAME)
        token = _current.set(this)
        try:
            if scored is None:
                return network.base_model(**inputs)
            return network(**inputs, logits_to_keep=scored)
        finally:
            _current.reset(token)

    def _range(self, start: int, end: int) -> Tensor:
        return torch.arange(start, end, device=self._model.device)


def _attend(
    module: torch.nn.Module, query: Tensor, key: Tensor, value: Tensor, mask: Any, **options: Any
) -> Any:
    """Outside a reading it is the library's own attention."""
    if this := _current.get():
        reach, queries = options.get("sliding_window"), query
        if this.start:
            past = this.layers[module]
            key = torch.cat([past.keys[:, :, : this.start], key], 2)
            value = torch.cat([past.values[:, :, : this.start], value], 2)
            if this.is_kept:
                queries = torch.cat([past.queries[:, :, : this.start], query], 2)
            if reach:
                columns = torch.cat([torch.arange(this.start, device=key.device), this.positions])
                mask = mask & (this.positions[:, None] - columns < reach)
        if this.is_kept:
            scaling = options.get("scaling") or query.shape[-1] ** -0.5
            this.layers[module] = _Layer(queries, key, value, scaling, reach)
    return sdpa_attention_forward(module, query, key, value, mask, **options)


AttentionInterface.register(_NAME, _attend)
AttentionMaskInterface.register(_NAME, sdpa_mask)
