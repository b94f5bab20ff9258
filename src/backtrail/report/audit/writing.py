"""Filling the templates of `assets/` with an audit."""

import base64
import hashlib
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup

from backtrail.audit.knowledge import techniques
from backtrail.audit.results import Audit
from backtrail.files import atomic_write
from backtrail.records.quotes import split_citation
from backtrail.report.audit import answers, coverage, escaping
from backtrail.report.audit.entries import entries_of
from backtrail.report.audit.grid import SURFACES, grid_of
from backtrail.report.terminal import plural

VERSION = 1
_SHEETS = "page/assets/theme.css", "timeline/assets/page.css"


def write_reports(audit: Audit) -> tuple[Path, Path]:
    """Write `report.md` and `report.html` beside the audit's records, and give their paths."""
    facts = _facts(audit)
    paths = Path(audit.folder, "report.md"), Path(audit.folder, "report.html")
    for path, template in zip(
        paths, (_markdown(), html_templates("audit").get_template("report.html")), strict=True
    ):
        with atomic_write(path) as file:
            file.write(template.render(facts).encode())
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
    templates = _templates("audit", escaping.markdown_prose, autoescape=False)
    templates.filters |= {
        "address": lambda it: escaping.Markdown(escaping.address(it.file, it.line)),
        "anchor": escaping.markdown_anchor,
        "block": escaping.markdown_block,
        "code": escaping.markdown_code,
        "markdown": escaping.Markdown,
    }
    return templates.get_template("report.md.jinja")


def html_templates(view: str) -> Environment:
    """Those of one of the `report` packages, with its `report.css` after the shared styles."""
    sheets = *_SHEETS, f"{view}/assets/report.css"
    style = "".join(files("backtrail.report").joinpath(it).read_text("utf-8") for it in sheets)
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    templates = _templates(view, escaping.line, autoescape=True)
    templates.filters |= {
        "address": lambda it: Markup.escape(escaping.address(it.file, it.line)),
        "block": escaping.html_block,
        "prose": escaping.html_prose,
    }
    templates.globals |= {"style": Markup(style), "digest": Markup(digest)}
    return templates


def _templates(view: str, inert: Callable[[str], str], *, autoescape: bool) -> Environment:
    templates = Environment(
        loader=PackageLoader(f"backtrail.report.{view}", "assets"),
        autoescape=autoescape,
        # Every value passes through here, so no template can forget.
        finalize=lambda value: inert(value) if type(value) is str else value,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "citation": split_citation,
        "number": "{:,}".format,
        "place": lambda it: f"{'/'.join(it.file.split('/')[-2:])}:{it.line}",
        "plural": plural,
        "sentence": lambda text: text[:1].upper() + text[1:] + ("" if text[-1:] in ".?" else "."),
        "words": lambda slug: slug.replace("_", " "),
    }
    return templates
