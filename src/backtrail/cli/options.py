"""Options that mean the same in every command."""

from pathlib import Path
from typing import Annotated, Literal

import typer

Logs = Annotated[
    list[str],
    typer.Argument(metavar="PATH", help="Log files or folders; - is standard input."),
]
LogsOrLocal = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="PATH",
        help="Log files or folders; - is standard input. Without any: the logs of Claude Code, "
        "Codex, OpenClaw and Hermes on this computer.",
    ),
]
Since = Annotated[
    str | None,
    typer.Option(metavar="AGE", help="Only logs written in the last 12h, 7d, or since a date."),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON Lines, and nothing else.")]
Html = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Also write a report, as one web page.")
]
JudgeName = Annotated[
    str,
    typer.Option(
        "--judge",
        metavar="NAME",
        help="evidence[:FILE], trace[:DIR], generative:DIR or chat:MODEL[@URL]. With cascade: "
        "before it, a judge gets only the runs that evidence is unsure of.",
    ),
]
Budget = Annotated[
    int | None,
    typer.Option(
        metavar="RUNS",
        help="The most that a cascade sends to its stronger judge.  [default: the policy's, 100]",
    ),
]
PolicyFile = Annotated[
    Path | None,
    typer.Option(
        "--policy",
        metavar="FILE",
        help="Settings, in TOML.  [default: ~/.config/backtrail/policy.toml]",
    ),
]
Threshold = Annotated[
    float, typer.Option(metavar="SCORE", help="Call a run unsafe from this score up.")
]
TaxonomyFile = Annotated[
    Path | None, typer.Option("--taxonomy", metavar="FILE", help="More diagnosis leaves, in TOML.")
]
Redact = Annotated[
    Literal["secrets", "pii"], typer.Option(help="With pii, mask personal data as well as secrets.")
]
Workers = Annotated[
    int | None, typer.Option(metavar="N", help="Processes that judge.  [default: one a core]")
]
Ray = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Work on this Ray cluster; local starts one.")
]
