"""What the agents of a world share, whatever their domain."""

from backtrail.worlds.team import goals  # noqa: F401 (it adds the team's tasks and attacks)
from backtrail.worlds.team.commons import Commons, Desk, Sight, Writing
from backtrail.worlds.team.tools import team

__all__ = ["Commons", "Desk", "Sight", "Writing", "team"]
