"""Worlds, audits and rubric audits."""
