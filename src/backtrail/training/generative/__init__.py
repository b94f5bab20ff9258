"""Tuning a generative guard."""
