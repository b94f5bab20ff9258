"""The linear head on a language model's last state. Needs the `train` extra."""

import torch
from torch import Tensor, nn

_MEMORY = 10  # Runs.


class Head(nn.Module):
    """Its input is centred and scaled by running figures, which are fixed once it is trained.

    Last states are some twenty times as long as the differences between them. On raw ones, a few
    hundred updates would learn little but their mean.
    """

    centre: Tensor
    variance: Tensor
    seen: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(width))
        self.bias = nn.Parameter(torch.zeros(1))
        self.centre = nn.Buffer(torch.zeros(width))
        self.variance = nn.Buffer(torch.ones(1))
        self.seen = nn.Buffer(torch.zeros(1))

    def forward(self, states: Tensor) -> Tensor:
        """A logit for each row."""
        states = states.float()
        logits = (states - self.centre) / (self.variance + 1e-8).sqrt() @ self.weight + self.bias
        for state in states.detach() if self.training else ():
            self._follow(state)
        return logits

    def _follow(self, state: Tensor) -> None:
        gap, seen = state - self.centre, int(self.seen)
        if seen:
            self.variance = self.variance.lerp(gap.square().mean(), 1 / min(seen, _MEMORY))
        self.centre = self.centre + gap / min(seen + 1, _MEMORY)
        self.seen = self.seen + 1
