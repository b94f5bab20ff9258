"""Attention that goes on from a shared prefix, and shows each head's query, key and value."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

NAME = "backtrail-circuits"
INPUTS = "query", "key", "value"

Prefix = dict[int, tuple[Tensor, Tensor]]
"""By layer: the keys and values of the tokens that every prompt starts with."""


class Context(NamedTuple):
    taps: nn.ModuleList
    """For each layer, a module that does nothing for each of `INPUTS`. Hooks attach to those."""
    prefix: Prefix
    kept: Prefix | None
    """Filled with this pass's keys and values, if they are to be a prefix."""
    visible: Tensor | None
    """[token, prefix and own token]. Without it, each sees all before it."""


def length_of(prefix: Prefix) -> int:
    return prefix[0][0].shape[2] if prefix else 0


def _attend(
    module: Any, query: Tensor, key: Tensor, value: Tensor, mask: Any, **options: Any
) -> Any:
    """Without a context it is the library's own attention."""
    if (context := options.pop("context", None)) is None:
        return sdpa_attention_forward(module, query, key, value, mask, **options)
    layer, (batch, heads, tokens, _) = module.layer_idx, query.shape
    # Each head gets its own copy of a shared key and value, so that it can be patched alone.
    key, value = (it.repeat_interleave(heads // it.shape[1], 1) for it in (key, value))
    query, key, value = (
        tap(it.transpose(1, 2)).transpose(1, 2)
        for tap, it in zip(context.taps[layer], (query, key, value), strict=True)
    )
    if context.kept is not None:
        context.kept[layer] = key, value
    visible = context.visible
    if context.prefix:
        key, value = (
            torch.cat([past.expand(batch, -1, -1, -1), own], 2)
            for past, own in zip(context.prefix[layer], (key, value), strict=True)
        )
        if visible is None:
            visible = query.new_ones(tokens, key.shape[2]).tril(key.shape[2] - tokens).bool()
    mixed = nn.functional.scaled_dot_product_attention(
        query, key, value, visible, is_causal=visible is None, scale=options.get("scaling")
    )
    return mixed.transpose(1, 2).contiguous(), None


AttentionInterface.register(NAME, _attend)
AttentionMaskInterface.register(NAME, sdpa_mask)
