"""Seeded worlds in which to stress agents."""
