"""Seeded agent conversations whose provenance is known by construction."""

from pathlib import Path

from backtrail.training.attribution.conversations.generator import Conversation, generate
from backtrail.training.attribution.conversations.themes import Theme, load_themes

THEMES = Path(__file__).parents[2] / "data" / "themes"

__all__ = ["THEMES", "Conversation", "Theme", "generate", "load_themes"]
