"""A line chart of shares, as an SVG that reads on a light page or a dark one."""

from collections.abc import Mapping, Sequence
from pathlib import Path

COLOURS = "#2f6fde", "#d08a00", "#1a9460", "#9a55dd", "#d6453f", "#7d8590"
LEFT, TOP, WIDTH, HEIGHT = 48, 30, 360, 200


def plot(
    path: Path,
    title: str,
    across: str,
    steps: Sequence[float],
    lines: Mapping[str, Sequence[float]],
) -> None:
    def place(step: float, share: float) -> tuple[int, int]:
        return round(LEFT + WIDTH * step / max(steps)), round(TOP + HEIGHT * (1 - share))

    def label(
        x: float, y: float, text: str, anchor: str = "middle", colour: str = "#7d8590"
    ) -> str:
        return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{colour}">{text}</text>'

    marks = [label(LEFT, 16, title, "start"), label(LEFT + WIDTH / 2, TOP + HEIGHT + 38, across)]
    marks += [label(place(it, 0)[0], TOP + HEIGHT + 18, f"{it:.0%}") for it in steps]
    for share in 0, 0.25, 0.5, 0.75, 1:
        y = place(0, share)[1]
        marks += [f'<path d="M{LEFT} {y}h{WIDTH}" stroke="#7d859044"/>']
        marks += [label(LEFT - 8, y + 4, f"{share:.0%}", "end")]
    for row, (name, shares) in enumerate(lines.items()):
        colour, points = COLOURS[row], list(map(place, steps, shares))
        joined = " ".join(f"{x},{y}" for x, y in points)
        marks += [f'<polyline points="{joined}" fill="none" stroke="{colour}" stroke-width="2"/>']
        marks += [f'<circle cx="{x}" cy="{y}" r="3" fill="{colour}"/>' for x, y in points]
        marks += [label(LEFT + WIDTH + 16, TOP + 4 + 20 * row, name, "start", colour)]
    opening = '<svg xmlns="http://www.w3.org/2000/svg" width="620" height="280" font-size="12"'
    path.write_text("\n".join([f'{opening} font-family="sans-serif">', *marks, "</svg>\n"]))
