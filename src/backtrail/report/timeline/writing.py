"""Filling the templates of `assets/` with the runs."""

import base64
import hashlib
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from backtrail.files import atomic_write
from backtrail.privacy import Masker
from backtrail.report.terminal import plural
from backtrail.report.timeline.answers import answer_of
from backtrail.report.timeline.charts import ROW, spread_chart, world_chart
from backtrail.report.timeline.stories import stories_of
from backtrail.report.timeline.views import views_of
from backtrail.text.showing import printable
from backtrail.worlds.measuring.comparing import tallies
from backtrail.worlds.results import Results

VERSION = 1


def write_timeline(runs: Sequence[Results], path: Path) -> None:
    """`runs` are of one spec: a single run, or several seeds and populations."""
    style = _style(seats=max(len(run.agents) for run in runs))
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    page = _templates().get_template("page.html")
    markup = page.generate(
        version=VERSION, style=Markup(style), digest=Markup(digest), runs=runs, views=views_of(runs)
    )
    with atomic_write(path) as file:
        file.writelines(piece.encode() for piece in markup)


def _templates() -> Environment:
    masker = Masker()

    @cache
    def inert(text: str) -> str:
        return printable(masker.mask(text))

    templates = Environment(
        loader=PackageLoader(__package__, "assets"),
        autoescape=True,
        # Every value passes through here, so no template can forget.
        finalize=lambda value: inert(value) if type(value) is str else value,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"plural": plural, "number": "{:,}".format, "words": _words}
    templates.globals |= {
        "ROW": ROW,
        "answer_of": answer_of,
        "spread_chart": spread_chart,
        "stories_of": stories_of,
        "tallies": tallies,
        "world_chart": world_chart,
    }
    return templates


def _style(seats: int) -> str:
    report = files("backtrail.report")
    sheets = "page/assets/theme.css", "timeline/assets/page.css", "timeline/assets/chart.css"
    # Choosing a lane shows its story. Without a script, that takes a rule for each seat.
    rule = ".chart:has(.seat-{0}:checked) + .stories > .seat-{0}"
    chosen = ",".join(map(rule.format, range(seats)))
    style = "".join(report.joinpath(name).read_text("utf-8") for name in sheets)
    return f"{style}:root{{--row:{ROW}px}}{chosen}{{display:block}}"


def _words(slug: str) -> str:
    return slug.replace("_", " ")
