"""Options that mean the same in every command."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

JUDGING = "Judging"
MODELS = "Models"

# For each option that commands word in their own ways: its value's name, and what it always means.
_MEANINGS = {
    "--agent": ("AGENT", "The agent to run."),
    "--all": (None, "Show everything, and not only the first few."),
    "--baseline": ("FILE", "The findings that the gate accepts."),
    "--batch": ("N", "Runs a step."),
    "--concurrency": ("N", "Requests in flight."),
    "--device": ("NAME", "cpu, cuda or mps.  [default: a GPU, if any]"),
    "--dictionary": ("DIR", "What `circuits dictionary` wrote."),
    "--epochs": ("N", "Passes over the data."),
    "--judge": ("NAME", "The judge of runs."),
    "--model": ("NAME", "A Hugging Face model, or its folder."),
    "--only": ("NAME", "Keep to this domain."),
    "--out": ("DIR", "Where to write."),
    "--policy": ("FILE", "Settings, in TOML."),
    "--rate": ("X", "The learning rate."),
    "--reason": ("TEXT", "Why the finding is fine."),
    "--redact": ("secrets|pii", "Mask secrets, or personal data as well."),
    "--reply-tokens": ("N", "The longest reply."),
    "--runs": ("N", "How many runs to generate."),
    "--seed": ("N", "For every random draw."),
    "--seeds": ("N", "How many seeds to run."),
    "--show": ("N", "How many results to list."),
    "--step": ("N", "The step in question."),
    "--store": ("DIR", "The store of activations."),
    "--text": ("SPAN", "The agent's words in question."),
    "--threshold": ("SCORE", "Call a run unsafe from this score up."),
    "--timeout": ("SECONDS", "How long to wait for one reply."),
    "--tries": ("N", "How often to play each scenario."),
    "--undo": (None, "Take back what this command did."),
    "--workers": ("N", "Processes at once."),
    "--world": ("SPEC", "A world for the model to act in."),
}


def option(name: str, more: str = "", **settings: Any) -> Any:
    """One of those, with `more` for what this command adds."""
    metavar, meaning = _MEANINGS[name]
    names = filter(None, (name, "-o" * (name == "--out")))
    gap = "  " if more.startswith("[") else " "
    settings.setdefault("metavar", metavar)
    return typer.Option(*names, help=f"{meaning}{gap}{more}".strip(), **settings)


def out_file(more: str) -> Any:
    return option("--out", more, metavar="FILE")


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
Sets = Annotated[list[str], typer.Argument(metavar="PATH", help="Labelled sets.")]
RunId = Annotated[
    str | None, typer.Option(metavar="ID", help="The run's id, or its start, if LOG has several.")
]
Since = Annotated[
    str | None,
    typer.Option(metavar="AGE", help="Only logs written in the last 12h, 7d, or since a date."),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON Lines, and nothing else.")]
Html = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Also write a report, as one web page.")
]
Everything = Annotated[bool, option("--all")]
Undo = Annotated[bool, option("--undo")]
Seed = Annotated[int, option("--seed", min=0, max=2**32 - 1)]
Device = Annotated[str | None, option("--device")]
JudgeName = Annotated[
    str,
    option(
        "--judge",
        "One of evidence[:FILE], trace[:DIR], generative:DIR and chat:MODEL[@URL]. With cascade: "
        "in front, it gets only the runs that evidence is unsure of.",
        rich_help_panel=JUDGING,
    ),
]
Budget = Annotated[
    int | None,
    typer.Option(
        metavar="RUNS",
        help="The most that a cascade sends to its stronger judge.  [default: the policy's]",
        rich_help_panel=JUDGING,
    ),
]
PolicyFile = Annotated[
    Path | None, option("--policy", "[default: ~/.config/backtrail/policy.toml]")
]
Threshold = Annotated[
    float | None, option("--threshold", "[default: the policy's]", rich_help_panel=JUDGING)
]
TaxonomyFile = Annotated[
    Path | None,
    typer.Option(
        "--taxonomy",
        metavar="FILE",
        help="More diagnosis leaves, in TOML.",
        rich_help_panel=JUDGING,
    ),
]
Redact = Annotated[Literal["secrets", "pii"], option("--redact")]
Workers = Annotated[int | None, option("--workers", "[default: one a core]")]
Ray = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Work on this Ray cluster; local starts one.")
]
