"""Gradients that follow content alone, as in layer-wise relevance propagation (Ali et al. 2022).

With attention patterns, gates and norms held fixed, a model is linear in its values. Plain
gradients also say how those would shift, and mostly point at the wrong word.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from backtrail.circuits.network.network import Hooks, Site

_FIXED = torch.rsqrt, torch.tanh, functional.silu
"""An RMS norm's scale, the gate in GPT-2's GELU, and a Llama's gate."""


def fixed_attention(layers: int) -> Hooks:
    return {Site(layer, it): Tensor.detach for layer in range(layers) for it in ("query", "key")}


class FixedGates(TorchFunctionMode):
    def __torch_function__(
        self, function: Any, types: Any, given: Sequence[Any] = (), named: Any = None
    ) -> Any:
        if function is functional.layer_norm:
            return _layer_norm(*given, **named or {})
        result = function(*given, **named or {})
        return result.detach() if function in _FIXED else result


def _layer_norm(rows: Tensor, _: Any, weight: Tensor, bias: Tensor, eps: float) -> Tensor:
    centred = rows - rows.mean(-1, keepdim=True)
    return (
        centred * (centred.detach().square().mean(-1, keepdim=True) + eps).rsqrt() * weight + bias
    )
