"""Making training data, and fitting judges and agents to it. Some parts need an extra."""
