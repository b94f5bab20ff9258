"""The commands under `backtrail train`."""
