"""Causal mediation: what changes when a part takes its value from the counterfactual."""
