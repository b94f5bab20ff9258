"""Three ways to score sources by the attention that a claim pays them."""

import torch
from torch import Tensor

from backtrail.provenance.neural.reader import View

_TOP_TOKENS = 5
_SUBSETS = 16
_SUBSET_SHARE = 0.4


def by_head(view: View) -> Tensor:
    """[layer, head, source]: the share of each head's attention, averaged over the claim."""
    layers = view.reading.attention(view.positions)
    return view.pooled(torch.stack([rows.mean(1) for rows in layers]))


def mean(view: View) -> Tensor:
    return by_head(view).mean((0, 1))


def weighted(weights: Tensor, view: View) -> Tensor:
    """AT2."""
    return torch.einsum("lh,lhs->s", weights, by_head(view))


def top_tokens(view: View) -> Tensor:
    """AttnTrace: a source's few most attended tokens, averaged over random subsets of sources.

    A subset is not read again. Each row is only renormalised over the tokens that it keeps.
    """
    draws = torch.rand(_SUBSETS, len(view.sources), generator=torch.Generator().manual_seed(0))
    kept = draws.argsort(0) < (count := round(_SUBSETS * _SUBSET_SHARE))
    visible = torch.nn.functional.pad(kept, (0, 1), value=True)[:, view.source_of].float()
    shares = []
    for layer in view.reading.attention(view.positions):
        rows, subsets = layer.flatten(0, 1), visible.to(layer.device)
        scales = (subsets @ rows.T).clamp(min=1e-9).reciprocal()
        shares.append((scales @ rows * subsets).sum(0) / count / len(rows))
    scores = torch.stack(shares).mean(0).cpu()
    return view.pooled(scores * (_ranks(scores * view.is_word, view.source_of) < _TOP_TOKENS))


def _ranks(scores: Tensor, groups: Tensor) -> Tensor:
    """Each score's place in its group, from 0 for the highest."""
    order = scores.argsort(descending=True, stable=True)
    order = order[groups[order].argsort(stable=True)]
    return order.argsort() - torch.searchsorted(groups[order], groups)
