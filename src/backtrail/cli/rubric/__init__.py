"""The commands under `backtrail rubric`."""
