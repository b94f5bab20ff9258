"""Fitting a TopK SAE (Gao et al. 2024) to stored activations."""

import torch
from torch import Tensor

from backtrail.circuits import libraries
from backtrail.circuits.dictionaries.dictionary import Coder
from backtrail.circuits.patching.study import Progress
from backtrail.models.arithmetic import quick_arithmetic

_BATCH = 256
_RATE = 1e-3
_FEWEST_STEPS = 300
_DECAY = 0.4
"""The share of the steps over which the rate falls to nothing."""


def fresh(vectors: Tensor, features: int, active: int, seed: int) -> Coder:
    """Each feature starts as the direction of one token, so that few of them die."""
    sparsify, random = libraries.sparsify(), torch.Generator().manual_seed(seed)
    sae = sparsify.Sae(vectors.shape[1], sparsify.SaeConfig(num_latents=features, k=active))
    coder, middle = Coder(sae), vectors.float().mean(0)
    chosen = vectors[torch.randint(len(vectors), (features,), generator=random)].float() - middle
    noise = torch.randn(chosen.shape, generator=random)
    directions = _unit(_unit(chosen) + _unit(noise))
    sae.b_dec.copy_(middle)
    sae.W_dec.copy_(directions)
    sae.encoder.weight.copy_(directions / active**0.5)
    return coder


def steps_for(tokens: int, epochs: int) -> int:
    return max(epochs * tokens // _BATCH, _FEWEST_STEPS)


def fit(
    coder: Coder,
    vectors: Tensor,
    steps: int,
    seed: int,
    device: torch.device,
    progress: Progress,
    pace: float = 1,
) -> None:
    """In place. The biases learn in units of the data's spread, so one rate suits any model."""
    sae, random = coder.sae.to(device).requires_grad_(), torch.Generator().manual_seed(seed)
    spread = float((vectors.float() - vectors.float().mean(0)).norm(dim=1).median())
    biases = {"params": [sae.b_dec, sae.encoder.bias], "lr": _RATE * spread}
    weights = {"params": [sae.W_dec, sae.encoder.weight], "lr": _RATE}
    optimiser = torch.optim.Adam([weights, biases], fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: pace * min((step + 1) / 30, 1, (1 - step / steps) / _DECAY)
    )
    for step in range(steps):
        batch = vectors[torch.randint(len(vectors), (_BATCH,), generator=random)].to(device).float()
        with quick_arithmetic(device):
            unexplained = sae(batch).fvu
        unexplained.backward()
        sae.remove_gradient_parallel_to_decoder_directions()
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
        sae.set_decoder_norm_to_unit_norm()
        progress(f"step {step + 1:,} of {steps:,}, {1 - unexplained.item():.0%} explained")
    sae.cpu().requires_grad_(False)


def _unit(vectors: Tensor) -> Tensor:
    return torch.nn.functional.normalize(vectors, dim=1)
