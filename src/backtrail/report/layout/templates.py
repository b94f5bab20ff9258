"""Jinja, set up so that no text from a log can become markup."""

import base64
import hashlib
from collections.abc import Callable
from importlib.resources import files

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from backtrail.report.layout import escaping
from backtrail.report.terminal import plural

_SHEETS = "page/assets/theme.css", "layout/assets/page.css"


def html_templates(package: str, more_style: str = "") -> Environment:
    """Those of one of the `report` packages, with its `report.css` after the shared styles."""
    sheets = (files("backtrail.report") / it for it in (*_SHEETS, f"{package}/assets/report.css"))
    style = "".join(it.read_text("utf-8") for it in sheets) + more_style
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    templates = templates_of(package, escaping.line, autoescape=True)
    templates.filters |= {
        "address": lambda it: Markup.escape(escaping.address(it.file, it.line)),
        "block": escaping.html_block,
        "prose": escaping.html_prose,
    }
    templates.globals |= {"style": Markup(style), "digest": Markup(digest), "package": package}
    return templates


def templates_of(package: str, inert: Callable[[str], str], *, autoescape: bool) -> Environment:
    folders = [PackageLoader(f"backtrail.report.{it}", "assets") for it in (package, "layout")]
    templates = Environment(
        loader=ChoiceLoader(folders),
        autoescape=autoescape,
        # Every value passes through here, so no template can forget.
        finalize=lambda value: inert(value) if type(value) is str else value,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "number": "{:,}".format,
        "plural": plural,
        "sentence": lambda text: text[:1].upper() + text[1:] + ("" if text[-1:] in ".?" else "."),
        "words": lambda slug: slug.replace("_", " "),
    }
    return templates
