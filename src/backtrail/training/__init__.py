"""Fitting the models that ship in the wheel. Needs the `train` extra."""
