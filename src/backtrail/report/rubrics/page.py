"""An audit of rubrics as one page, with no script."""

from pathlib import Path

from backtrail.files import atomic_write, writing_to
from backtrail.report.layout.templates import html_templates
from backtrail.report.rubrics import wording
from backtrail.rubrics.filing import REPORT
from backtrail.rubrics.results import Audit

VERSION = 1


def write_page(audit: Audit, folder: Path) -> Path:
    template = html_templates("rubrics").get_template("report.html")
    with writing_to(folder), atomic_write(folder / REPORT) as file:
        file.write(template.render(audit=audit, wording=wording, version=VERSION).encode())
    return folder / REPORT
