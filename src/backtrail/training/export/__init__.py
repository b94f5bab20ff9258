"""Agent safety data: judged runs, as TRL's SFT rows and preference pairs. It needs no extra."""

from backtrail.training.export.api import export
from backtrail.training.export.folder import Exported

__all__ = ["Exported", "export"]
