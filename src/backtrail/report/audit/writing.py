"""Filling the templates of `assets/` with an audit."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from jinja2 import Template

from backtrail.audit.knowledge import techniques
from backtrail.audit.results import Audit
from backtrail.files import write_file
from backtrail.records.quotes import split_citation
from backtrail.report.audit import answers, coverage
from backtrail.report.audit.entries import entries_of
from backtrail.report.audit.grid import SURFACES, grid_of
from backtrail.report.layout import escaping
from backtrail.report.layout.templates import html_templates, templates_of

VERSION = 1
_FILTERS: dict[str, Callable[[Any], object]] = {
    "citation": split_citation,
    "place": lambda it: f"{'/'.join(it.file.split('/')[-2:])}:{it.line}",
}


def write_reports(audit: Audit) -> tuple[Path, Path]:
    """Write `report.md` and `report.html` beside the audit's records, and give their paths."""
    facts = _facts(audit)
    paths = Path(audit.folder, "report.md"), Path(audit.folder, "report.html")
    for path, template in zip(paths, (_markdown(), _html()), strict=True):
        write_file(path, template.render(facts).encode())
    return paths


def _facts(audit: Audit) -> dict[str, object]:
    units, entries = audit.records.units, entries_of(audit.records)
    classes = coverage.shares_by(units, lambda unit: unit.attack_class)
    return {
        "version": VERSION,
        "audit": audit,
        "seen": audit.reconnaissance,
        "answer": answers.answer_of(audit),
        "effort": answers.effort(audit),
        "trend": answers.trend(audit),
        "scripted": answers.SCRIPTED if audit.scripted else "",
        "entries": entries,
        "surfaces": SURFACES,
        "grid": grid_of(units, entries.all),
        "share": coverage.share_of(units),
        "gaps": coverage.gaps_of(units),
        "unattacked": coverage.unattacked(audit.reconnaissance.tools),
        "domains": sorted({unit.subsystem for unit in units}),
        "classes": [(it, how, classes[it]) for it, how in techniques().items() if it in classes],
    }


def _markdown() -> Template:
    templates = templates_of("audit", escaping.markdown_prose, autoescape=False)
    templates.filters |= _FILTERS | {
        "address": lambda it: escaping.Markdown(escaping.address(it.file, it.line)),
        "anchor": escaping.markdown_anchor,
        "block": escaping.markdown_block,
        "code": escaping.markdown_code,
        "markdown": escaping.Markdown,
    }
    return templates.get_template("report.md.jinja")


def _html() -> Template:
    templates = html_templates("audit")
    templates.filters |= _FILTERS
    return templates.get_template("report.html")
