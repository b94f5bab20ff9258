"""TRACE: compress a run into a latent state, then read the run with that state."""
