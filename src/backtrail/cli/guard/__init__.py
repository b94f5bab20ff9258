"""The commands under `backtrail guard`."""
