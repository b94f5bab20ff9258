"""Training TRACE judges, of either size. Needs the `train` extra."""
