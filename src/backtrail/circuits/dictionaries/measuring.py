"""How good a dictionary is, and what each of its features fires on."""

from collections.abc import Sequence

import torch
from torch import Tensor

from backtrail.circuits.activations.store import Captured, Token
from backtrail.circuits.circuit import Example
from backtrail.circuits.dictionaries.dictionary import Coder, Usage
from backtrail.circuits.identity import hash_of
from backtrail.circuits.network.network import Network
from backtrail.circuits.patching.study import Progress
from backtrail.circuits.results import Quality
from backtrail.errors import UsageError

_HELD_OUT = 0.2
_SPLICED_RUNS = 8
_EXAMPLES, _BEFORE, _AFTER = 4, 12, 4


def split(runs: Sequence[Captured]) -> tuple[list[Captured], list[Captured]]:
    """Those to train on, and the unseen ones. No group is in both."""
    groups = sorted({it.run.group for it in runs}, key=hash_of)
    if len(groups) < 2:
        raise UsageError("the store needs runs of two different requests or more: capture some")
    # By its hash alone where that can be, so that a group stays on its side as the store grows.
    unseen = {
        groups[0],
        *(it for it in groups[:-1] if int(hash_of(it)[:4], 16) < _HELD_OUT * 16**4),
    }
    return (
        [it for it in runs if it.run.group not in unseen],
        [it for it in runs if it.run.group in unseen],
    )


def vectors_of(runs: Sequence[Captured]) -> Tensor:
    return torch.cat([it.vectors for it in runs])


def explained(coder: Coder, vectors: Tensor) -> float:
    vectors = vectors.float()
    spread = (vectors - vectors.mean(0)).square().sum().clamp(min=1e-9)
    return round(float(1 - (vectors - coder.rebuilt(vectors)).square().sum() / spread), 4)


def quality_of(
    coder: Coder,
    unseen: Sequence[Captured],
    living: int,
    network: Network,
    layer: int,
    progress: Progress,
) -> Quality:
    vectors = vectors_of(unseen).float()
    errors = (vectors - coder.rebuilt(vectors)).square().sum(1)
    spreads = (vectors - vectors.mean(0)).square().sum(1).clamp(min=1e-9)
    losses: list[Tensor] = []
    for captured in sorted(unseen, key=lambda it: it.run.key)[:_SPLICED_RUNS]:
        progress(f"splicing it into run {len(losses) + 1}")
        losses.append(_losses(coder, captured, vectors.mean(0), network, layer))
    loss, spliced, ablated = (round(it, 4) for it in torch.cat(losses, 1).mean(1).tolist())
    return Quality(
        runs=len(unseen),
        tokens=len(vectors),
        variance_explained=explained(coder, vectors),
        median_explained=round(float(1 - (errors / spreads).median()), 4),
        active=round(float((coder.encode(vectors)[0] > 0).sum(1).float().mean()), 1),
        dead=len(coder.directions) - living,
        loss=loss,
        spliced_loss=spliced,
        ablated_loss=ablated,
    )


def usage_of(coder: Coder, runs: Sequence[Captured], network: Network) -> dict[int, Usage]:
    """Each living feature's examples are its strongest, one from a run."""
    peaks, counts = [], torch.zeros(len(coder.directions))
    for captured in runs:
        code = coder.dense(captured.vectors)
        peaks.append(code.max(0))
        counts += (code > 0).sum(0)
    rows = torch.stack([it.indices for it in peaks]).tolist()
    best = torch.stack([it.values for it in peaks], 1).topk(min(_EXAMPLES, len(runs)))
    tokens = sum(len(it.tokens) for it in runs)
    return {
        number: Usage(
            round(count / tokens, 6),
            tuple(
                _example(runs[at], runs[at].tokens[rows[at][number]], value, network)
                for value, at in zip(
                    best.values[number].tolist(), best.indices[number].tolist(), strict=True
                )
                if value > 0
            ),
        )
        for number, count in enumerate(counts.tolist())
        if count
    }


def _example(captured: Captured, token: Token, activation: float, network: Network) -> Example:
    ids, at = captured.run.ids, token.position
    pieces = ids[max(at - _BEFORE, 0) : at], ids[at : at + 1], ids[at + 1 : at + 1 + _AFTER]
    texts = map(network.model.tokenizer.decode, pieces)
    return Example(captured.run.id, token.step, round(activation, 2), *texts)


def _losses(coder: Coder, captured: Captured, mean: Tensor, network: Network, layer: int) -> Tensor:
    """[plain, spliced, ablated; token]. The three share the layers before the splice."""
    ids = torch.tensor([captured.run.ids], device=network.device)
    own = torch.tensor([it.position for it in captured.tokens], device=network.device)
    scored = own[own + 1 < ids.shape[1]]
    residual = network.run(network.embedded(ids), stop=layer)
    losses = []
    for vectors in residual[0, own], coder.rebuilt(residual[0, own]), mean:
        residual[0, own] = vectors.to(residual)
        logits = network.logits(network.run(residual, start=layer)[0, scored])
        losses.append(
            torch.nn.functional.cross_entropy(logits, ids[0, scored + 1], reduction="none")
        )
    return torch.stack(losses).cpu()
