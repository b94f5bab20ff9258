"""A training run's state, in one safetensors file."""

from pathlib import Path
from typing import NamedTuple

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch.nn import Module
from torch.optim import Optimizer

from backtrail.errors import UsageError
from backtrail.files import write_file
from backtrail.models.adapting import learned, trainable

VERSION = 1
_MOMENTS = ("step", "exp_avg", "exp_avg_sq")


class Checkpoint(NamedTuple):
    path: Path
    job: str
    """A digest of the runs and the settings. Only the same job may resume."""
    every: float = 60
    """Seconds."""

    def save(self, step: int, network: Module, optimizer: Optimizer) -> None:
        tensors = learned(network)
        for name, weight in trainable(network).items():
            tensors |= {f"{name}/{key}": it for key, it in optimizer.state[weight].items()}
        about = {"version": str(VERSION), "job": self.job, "step": str(step)}
        write_file(
            self.path, save({name: it.cpu().contiguous() for name, it in tensors.items()}, about)
        )

    def restore(self, network: Module, optimizer: Optimizer) -> int:
        """Gives the steps done."""
        if not self.path.exists():
            return 0
        try:
            with safe_open(self.path, "pt") as file:
                about, stored = file.metadata() or {}, set(file.keys())
                self._check(about)
                for name, tensor in learned(network).items():
                    tensor.copy_(file.get_tensor(name))
                for name, weight in trainable(network).items():
                    optimizer.state[weight] = {
                        key: file.get_tensor(f"{name}/{key}").clone()
                        for key in _MOMENTS
                        if f"{name}/{key}" in stored
                    }
        except (OSError, SafetensorError) as error:
            raise UsageError(f"{self.path}: cannot read the checkpoint: {error}") from error
        optimizer.load_state_dict(optimizer.state_dict())  # This moves each to its device.
        return int(about["step"])

    def _check(self, about: dict[str, str]) -> None:
        if about.get("version") != str(VERSION):
            raise UsageError(f"{self.path}: not a checkpoint that this Backtrail can read")
        if about.get("job") != self.job:
            raise UsageError(
                f"{self.path}: it is from other runs or settings; give the same ones, or delete it"
            )
