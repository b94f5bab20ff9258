"""ContextCite: hide random sources, and fit a sparse linear model of the claim's likelihood."""

import warnings
from typing import NamedTuple

import torch
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Lasso
from torch import Tensor

from backtrail.provenance.neural.reader import View

TRIALS = 32
_SPARSITY = 0.01
_BEST = 3
# In nats for each token. Even an invented claim is somewhat harder to write with no context.
_LOSS_WITHOUT_BEST, _LOSS_WITHOUT_ANY = 0.1, 0.4


class Trials(NamedTuple):
    kept: Tensor
    """[trial, source]: 1 where the claim could see it."""
    outcomes: Tensor
    """The logit of the claim's probability, for each of its tokens."""


def ablate(view: View, count: int = TRIALS) -> Trials:
    """Each source is hidden in half of the trials. The claim's own step never is."""
    draws = torch.rand(count, len(view.sources), generator=torch.Generator().manual_seed(0))
    kept = draws.argsort(0) < count // 2
    visible = torch.nn.functional.pad(kept, (0, 1), value=True)[:, view.source_of]
    likelihoods = view.reading.likelihoods(view.positions, visible).clamp(max=-1e-6)
    logits = likelihoods - (-likelihoods.expm1()).log()
    return Trials(kept.float(), logits / len(view.positions))


def is_borne_out(view: View, scores: Tensor) -> bool:
    """Whether hiding the sources that score best makes the claim less likely.

    A value can have more copies than that, so it also counts if hiding all of them does.
    """
    best = scores.argsort(descending=True)[:_BEST]
    everything = torch.ones_like(view.is_word)
    trials = everything, ~torch.isin(view.source_of, best), view.source_of == len(view.sources)
    likelihoods = view.reading.likelihoods(view.positions, torch.stack(trials))
    _, without_best, without_any = (likelihoods[0] - likelihoods) / len(view.positions)
    return bool(without_best >= _LOSS_WITHOUT_BEST or without_any >= _LOSS_WITHOUT_ANY)


def effects(view: View) -> Tensor:
    """What each source adds to the outcome."""
    trials = ablate(view)
    signs = 2 * trials.kept.double() - 1
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        fit = Lasso(_SPARSITY).fit(signs.numpy(), trials.outcomes.double().numpy())
    return 2 * torch.tensor(fit.coef_).float()
