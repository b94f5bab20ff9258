"""The residual stream of agent runs, captured and stored."""
