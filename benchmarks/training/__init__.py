"""The data engine, purification, the generative guard and RL."""
