"""An audit of rubrics, in the terminal and as a page."""

from backtrail.report.rubrics.page import write_page
from backtrail.report.rubrics.terminal import show_audit, show_rewrite

__all__ = ["show_audit", "show_rewrite", "write_page"]
