"""Fitting the ranker and the head weights of `why`."""
