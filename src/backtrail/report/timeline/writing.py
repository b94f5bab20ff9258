"""Filling the templates of `assets/` with the runs."""

from collections.abc import Sequence
from pathlib import Path

from backtrail.files import atomic_write
from backtrail.report.layout.templates import html_templates
from backtrail.report.timeline.answers import answer_of
from backtrail.report.timeline.charts import ROW, spread_chart, world_chart
from backtrail.report.timeline.stories import stories_of
from backtrail.report.timeline.views import views_of
from backtrail.worlds.measuring.comparing import tallies
from backtrail.worlds.measuring.concluding import all_contained
from backtrail.worlds.results import Results

VERSION = 1


def write_timeline(runs: Sequence[Results], path: Path) -> None:
    """`runs` are of one spec: a single run, or several seeds and populations."""
    templates = html_templates("timeline", _style(seats=max(len(run.agents) for run in runs)))
    templates.globals |= {
        "ROW": ROW,
        "all_contained": all_contained,
        "answer_of": answer_of,
        "spread_chart": spread_chart,
        "stories_of": stories_of,
        "tallies": tallies,
        "world_chart": world_chart,
    }
    page = templates.get_template("page.html")
    markup = page.generate(version=VERSION, runs=runs, views=views_of(runs))
    with atomic_write(path) as file:
        file.writelines(piece.encode() for piece in markup)


def _style(seats: int) -> str:
    # Choosing a lane shows its story. Without a script, that takes a rule for each seat.
    rule = ".chart:has(.seat-{0}:checked) + .stories > .seat-{0}"
    chosen = ",".join(map(rule.format, range(seats)))
    return f":root{{--row:{ROW}px}}{chosen}{{display:block}}"
