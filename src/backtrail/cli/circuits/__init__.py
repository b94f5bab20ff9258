"""The commands under `backtrail circuits`."""
