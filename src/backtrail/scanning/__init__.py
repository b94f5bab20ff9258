"""Scanning logs after the fact: one result for each run."""

from backtrail.scanning.api import scan
from backtrail.scanning.pipeline import Pipeline
from backtrail.scanning.review import Review
from backtrail.scanning.scanner import Result, Scanned, Scanner

__all__ = ["Pipeline", "Result", "Review", "Scanned", "Scanner", "scan"]
