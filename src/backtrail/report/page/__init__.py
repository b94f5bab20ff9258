"""The HTML report: one file that works from disk and requests nothing."""

from backtrail.report.page.writing import Page, write_explanation

__all__ = ["Page", "write_explanation"]
