"""Findings and coverage as files that other tools read, and the checks on those files."""
