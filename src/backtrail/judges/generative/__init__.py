"""A small language model, tuned to say whether a run is unsafe, and why."""
