"""The gate: what is wrong with today's agent, against what a team has accepted."""
