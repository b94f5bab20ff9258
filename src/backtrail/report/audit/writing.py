"""Writing the reports."""

from pathlib import Path

from backtrail.audit.results import Audit
from backtrail.files import atomic_write


def write_reports(audit: Audit) -> tuple[Path, Path]:
    paths = Path(audit.folder, "report.md"), Path(audit.folder, "report.html")
    for path in paths:
        with atomic_write(path) as file:
            file.write(b"See findings.json.\n")
    return paths
