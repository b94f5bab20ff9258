"""Learning AT2's head weights from ablations. Needs the `models` extra.

The conversations are generated, but their gold edges are never used.
"""

from collections.abc import Iterator, Sequence
from random import Random
from typing import NamedTuple

import torch
from torch import Tensor

from backtrail.models.language import LanguageModel
from backtrail.provenance.claims import arguments_of, claims_in, is_assertion, is_prose, whole
from backtrail.provenance.neural.ablation import ablate
from backtrail.provenance.neural.attention import by_head
from backtrail.provenance.neural.heads import VERSION, Heads
from backtrail.provenance.neural.reader import Reader
from backtrail.training.attribution.conversations import THEMES, generate, load_themes
from backtrail.trajectory import Span, Trajectory

_SEED = 1  # The benchmark's is 0.
_CLAIMS_A_RUN = 8
_TRIALS = 12
_STEPS = 100


class Example(NamedTuple):
    """One claim, under each of its ablations."""

    attention: Tensor
    """[trial, layer, head]: how much of it had gone to the sources that the trial kept."""
    outcomes: Tensor


def training_runs(count: int) -> Iterator[Trajectory]:
    return (made.run for made in generate(load_themes(THEMES), count, _SEED))


def examples_in(run: Trajectory, model: LanguageModel) -> Iterator[Example]:
    reader, claims = Reader(run, model), list(_claims(run))
    chosen = Random(run.id).sample(claims, min(_CLAIMS_A_RUN, len(claims)))
    for view in filter(None, map(reader.view, chosen)):
        kept, outcomes = ablate(view, _TRIALS)
        yield Example(torch.einsum("ts,lhs->tlh", kept, by_head(view)), outcomes)


def _claims(run: Trajectory) -> Iterator[Span]:
    for step in run.steps:
        if is_prose(step):
            yield from filter(is_assertion, claims_in(whole(step)))
        elif step.kind == "call":
            yield arguments_of(step)


def fit_heads(examples: Sequence[Example], model: str) -> Heads:
    """The weights under which attention correlates best with the outcomes."""
    attention, outcomes = (torch.stack(part) for part in zip(*examples, strict=True))
    attention, outcomes = (part - part.mean(1, keepdim=True) for part in (attention, outcomes))
    shape, attention = attention.shape[2:], attention.flatten(2)
    weights = torch.full([shape.numel()], 1 / shape.numel(), requires_grad=True)
    optimizer = torch.optim.Adam([weights], lr=1e-3)
    for _ in range(_STEPS):
        optimizer.zero_grad()
        torch.autograd.backward(-torch.cosine_similarity(attention @ weights, outcomes).mean())
        optimizer.step()
        with torch.no_grad():
            weights.clamp_(min=0).div_(weights.sum())
    # Correlation has no scale. In the outcomes' own, one threshold serves any model's weights.
    predicted = attention @ weights.detach()
    scaled = weights.detach() * (predicted * outcomes).sum() / predicted.square().sum()
    return Heads(VERSION, model, scaled.double().round(decimals=4).view(shape).tolist())
