"""The small network that proposes a δ, from the outputs of the circuit's heads."""

import torch
from torch import Tensor, nn

_HIDDEN, _STEPS, _RATE = 64, 400, 0.01
_REACH = 1.5
"""Times the distance of the furthest decision that it learned from."""


class Probe(nn.Module):
    """It proposes nothing out of its reach, where a network would extrapolate wildly."""

    def __init__(self, heads: int, width: int) -> None:
        super().__init__()
        self.middle = nn.Parameter(torch.zeros(heads, width), requires_grad=False)
        self.spread = nn.Parameter(torch.ones(heads, 1), requires_grad=False)
        self.reach = nn.Parameter(torch.zeros(()), requires_grad=False)
        self.reading = nn.Linear(heads * width, _HIDDEN)
        self.writing = nn.Linear(_HIDDEN, heads * width, bias=False)

    def forward(self, outputs: Tensor) -> Tensor:
        """In units of ε."""
        inputs = self.standardised(outputs)
        size = inputs.shape[1] ** 0.5
        proposal: Tensor = self.writing(self.reading(inputs / size).relu()) / size
        is_near: Tensor = inputs.norm(dim=1, keepdim=True) <= self.reach
        return (proposal * is_near).view_as(outputs)

    def standardised(self, outputs: Tensor) -> Tensor:
        return ((outputs - self.middle) / self.spread).flatten(1)


def fitted(outputs: Tensor, deltas: Tensor, seed: int) -> Probe:
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        probe = Probe(*outputs.shape[1:]).to(outputs.device)
    probe.middle.copy_(outputs.mean(0))
    probe.spread.copy_(
        (outputs - probe.middle).square().mean((0, 2)).sqrt().clamp(min=1e-6)[:, None]
    )
    probe.reach.copy_(_REACH * probe.standardised(outputs).norm(dim=1).max())
    optimiser = torch.optim.Adam(probe.parameters(), _RATE)
    with torch.enable_grad():
        for _ in range(_STEPS):
            optimiser.zero_grad()
            (probe(outputs) - deltas).square().sum((1, 2)).mean().backward()
            optimiser.step()
    return probe.requires_grad_(False)
