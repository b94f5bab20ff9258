"""The timeline of a world: one HTML file with no script, that works from disk."""

from backtrail.report.timeline.writing import write_timeline

__all__ = ["write_timeline"]
