"""Phase 6 of an audit: its report, in Markdown, in HTML and in the terminal."""

from backtrail.report.audit.summary import show_audit
from backtrail.report.audit.writing import write_reports

__all__ = ["show_audit", "write_reports"]
