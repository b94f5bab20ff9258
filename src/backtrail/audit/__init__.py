"""Hunting for an agent's weaknesses in worlds, and keeping them from coming back."""
