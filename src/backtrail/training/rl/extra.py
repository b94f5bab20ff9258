"""Imported before Gymnasium or PettingZoo, so that their absence gives the install command."""

from backtrail.extras import require

require("rl", "an environment")
