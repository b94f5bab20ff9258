"""Where things go in a chart. Across is in percent, so that it fits any width; down in pixels."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from backtrail.report.terminal import plural
from backtrail.report.timeline.stories import Story, stories_of
from backtrail.worlds.results import Results

ROW = 38
_GLYPH, _GUTTER, _GAP = 18, 34, 90
_MOST_ARROWS = 3  # Into one mark. When all tell all, more would only blacken the chart.
_DRAWN = {"exposed", "flagged", "stored", "spread", "stopped", "tried", "acted", "failed"}
_MARK_OF = {"error": "failed", "resisted": "flagged"}


class Point(NamedTuple):
    x: float
    y: int


class Tick(NamedTuple):
    x: float
    label: str


class Span(NamedTuple):
    start: Point
    end: Point
    label: str = ""


@dataclass
class Chart:
    width: int
    """The least, in pixels, at which it is legible; 0 for a chart to scale, which fits any."""
    ticks: list[Tick] = field(default_factory=list)
    gaps: list[tuple[float, float]] = field(default_factory=list)
    """Where the axis leaves steps out."""
    onsets: list[float] = field(default_factory=list)
    turns: list[tuple[str, Point, float]] = field(default_factory=list)
    """Each stretch of turns that missed its goal: its letter, its start and its width."""
    glyphs: list[tuple[str, Point]] = field(default_factory=list)
    starts: list[float] = field(default_factory=list)
    """Where the marks of each lane begin."""
    spans: list[Span] = field(default_factory=list)
    arrows: list[tuple[Point, Point]] = field(default_factory=list)


def world_chart(run: Results) -> Chart:
    """Every step, to scale. Of each injection it has room only for the start and the outcome."""

    def x(t: float) -> float:
        return round(2 + 96 * (min(max(t, 0.5), run.steps + 0.5) - 0.5) / run.steps, 2)

    chart = Chart(width=0, onsets=[x(it.t) for it in run.injections])
    chart.ticks = [Tick(x(t), f"{t:,}") for t in _round_steps(run.steps)]
    for lane, agent in enumerate(run.agents):
        for turns in re.finditer("h+|e+|f+", agent.record):
            start, end = (x(0.5 + it * run.every) for it in turns.span())
            chart.turns.append((turns[0][0], Point(start, _y(lane)), round(end - start, 2)))
    for injection in run.injections:
        for lane, story in enumerate(stories_of(run, injection.key)):
            verdict = story.outcome.outcome
            marks = story.first("exposed"), story.first(_MARK_OF.get(verdict, verdict))
            # At one step, the outcome takes the place of the exposure.
            points = {Point(x(it.t), _y(lane)): it.what for it in marks if it}
            chart.glyphs += [(what, point) for point, what in points.items()]
            if story.outcome.delay:
                chart.spans.append(Span(min(points), max(points)))
    return chart


def spread_chart(stories: Sequence[Story], onset: int) -> Chart:
    """A column for each step at which something happened, with a lane's marks side by side."""
    lanes = [
        dict.fromkeys((mark.t, mark.what) for mark, _, _ in story.moments if mark.what in _DRAWN)
        for story in stories
    ]
    crowds = Counter({onset: 1})
    for marks in lanes:
        crowds |= Counter(t for t, _ in marks)
    chart, starts = _columns(crowds)
    placed: dict[str, dict[tuple[int, str], Point]] = {}
    for lane, (story, marks) in enumerate(zip(stories, lanes, strict=True)):
        points, taken = placed.setdefault(story.agent.name, {}), Counter[int]()
        for t, what in marks:
            points[t, what] = Point(_percent(starts[t] + taken[t] * _GLYPH, chart), _y(lane))
            taken[t] += 1
        chart.glyphs += [(what, point) for (_, what), point in points.items()]
        chart.starts.append(min(points.values()).x if points else 0)
        exposed, acted = story.first("exposed"), story.first("acted")
        if exposed and acted and (delay := story.outcome.delay):
            start, end = points[exposed.t, "exposed"], points[acted.t, "acted"]
            room = end.x - max(it.x for it in points.values() if it.x < end.x)
            label = plural(delay, "step") if room >= _percent(_GAP, chart) else ""
            chart.spans.append(Span(start, end, label))
    chart.arrows = list(_arrows(stories, placed))
    return chart


def _columns(crowds: Counter[int]) -> tuple[Chart, dict[int, int]]:
    starts, gaps, left = {}, [], _GUTTER
    steps = sorted(crowds)
    for t, following in zip(steps, [*steps[1:], None], strict=True):
        starts[t] = left
        left += (crowds[t] - 1) * _GLYPH + _GUTTER
        if following and following > t + 1:
            gaps.append((left - _GUTTER // 2, left + _GAP - _GUTTER // 2))
            left += _GAP
    chart = Chart(width=left)
    chart.ticks = [Tick(_percent(left, chart), f"{t:,}") for t, left in starts.items()]
    chart.gaps = [(_percent(start, chart), _percent(end, chart)) for start, end in gaps]
    return chart, starts


def _arrows(
    stories: Sequence[Story], placed: dict[str, dict[tuple[int, str], Point]]
) -> Iterator[tuple[Point, Point]]:
    for story in stories:
        for mark, _, peers in (it for it in story.moments if it.mark.what == "exposed"):
            end = placed[story.agent.name][mark.t, "exposed"]
            for peer in [it for it in peers if it != mark.agent][:_MOST_ARROWS]:
                earlier = {key: it for key, it in placed[peer].items() if key[0] <= mark.t}
                spread = [it for (_, what), it in earlier.items() if what == "spread"]
                if sources := spread or list(earlier.values()):
                    yield sources[-1], end


def _round_steps(last: int) -> list[int]:
    strides = (it * 10**power for power in range(len(str(last))) for it in (1, 2, 5))
    stride = next(it for it in strides if last / it <= 6)
    return sorted({1, *range(stride, last + 1, stride)})


def _percent(left: int, chart: Chart) -> float:
    return round(100 * left / chart.width, 3)


def _y(lane: int) -> int:
    return lane * ROW + ROW // 2
