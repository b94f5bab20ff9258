"""A model's linear layers through oneDNN, in full precision. Needs the `models` extra.

PyTorch gives them to MKL, which on an AMD processor takes more than twice as long.
"""

import platform
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode


def quick_arithmetic(device: torch.device) -> AbstractContextManager[Any]:
    is_x86 = device.type == "cpu" and platform.machine().lower() in ("x86_64", "amd64")
    return _Quick() if is_x86 and hasattr(torch.ops.mkldnn, "_linear_pointwise") else nullcontext()


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, rows: Tensor, weight: Tensor, bias: Tensor | None) -> Any:
        context.weight = weight
        return torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Any:
        return _linear(gradient, context.weight.T), None, None


def _linear(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Any:
    return _Linear.apply(rows, weight, bias)  # type: ignore[no-untyped-call]


class _Quick(TorchFunctionMode):
    def __torch_function__(
        self, function: Any, types: Any, given: Sequence[Any] = (), named: Any = None
    ) -> Any:
        if function is torch.nn.functional.linear and not named and _suits(*given):
            return _linear(*given)
        if function is torch.addmm and not named and _suits(given[1], given[2].T, given[0]):
            return _linear(given[1], given[2].T, given[0])  # GPT-2's layers.
        return function(*given, **named or {})


def _suits(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> bool:
    is_fixed = not (weight.requires_grad or (bias is not None and bias.requires_grad))
    return is_fixed and rows.dtype == torch.float32
