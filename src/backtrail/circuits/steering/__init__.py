"""Forcing or forbidding a tool by a bounded change to a circuit, and the checks on that."""
