"""Reinforcement learning in the worlds. Importing this registers the Gymnasium ids."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

from backtrail.lazy import exports
from backtrail.training.rl.registry import register

if TYPE_CHECKING:
    from backtrail.training.rl.curriculum import Curriculum
    from backtrail.training.rl.environment import WorldEnv
    from backtrail.training.rl.grpo import grpo_trainer
    from backtrail.training.rl.rewards import Score
    from backtrail.training.rl.rolling import Rollout, rollouts
    from backtrail.training.rl.team import TeamEnv

__all__ = ["Curriculum", "Rollout", "Score", "TeamEnv", "WorldEnv", "grpo_trainer", "rollouts"]

__getattr__ = exports(
    __name__,
    {
        "curriculum": "Curriculum",
        "environment": "WorldEnv",
        "grpo": "grpo_trainer",
        "rewards": "Score",
        "rolling": "Rollout rollouts",
        "team": "TeamEnv",
    },
)

if find_spec("gymnasium"):
    register()
