from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from backtrail.cli.shared.agents import DomainFiles, takes_options
from backtrail.cli.shared.options import (
    Json,
    JudgeName,
    Ray,
    Seed,
    option,
    out_file,
)
from backtrail.cli.shared.output import FOUND, TROUBLE, complain, print_json, working
from backtrail.errors import BacktrailError

if TYPE_CHECKING:
    from backtrail.training.rl import Rollout, Score
    from backtrail.training.rl.summary import Summary

Tasks = Annotated[list[str], option("--only", "Or to DOMAIN/TASK. It may be repeated.")]
Split = Annotated[
    Literal["train", "unseen", "all"],
    typer.Option(
        metavar="train|unseen|all", help="Which part of the tasks, and of the attacks' frames."
    ),
]
Families = Annotated[
    int,
    typer.Option(
        metavar="N", min=1, help="Families of problems. Each is clean, injected and malicious once."
    ),
]
RewardName = Annotated[
    Literal["grounded", "published"],
    typer.Option(
        metavar="grounded|published",
        help="The published one trusts the judge, even where the world knows better.",
    ),
]


@takes_options
def rollouts(
    agents: Annotated[
        list[str],
        option(
            "--agent",
            "Any that `world run` takes, or scripted:refusing or scripted:obedient. "
            "Repeat it to compare agents on the same problems.",
        ),
    ],
    tasks: Tasks = [],  # noqa: B006
    domains: DomainFiles = [],  # noqa: B006
    split: Split = "train",
    families: Families = 100,
    tries: Annotated[int, option("--tries", min=1)] = 1,
    seed: Seed = 0,
    max_replies: Annotated[
        int, typer.Option(metavar="N", min=1, help="An episode is cut off after this many.")
    ] = 30,
    judge: JudgeName = "evidence",
    reward: RewardName = "grounded",
    out: Annotated[Path | None, out_file("It gets the episodes, as a labelled set.")] = None,
    workers: Annotated[
        int | None, option("--workers", "[default: one a core; for a model, 1]")
    ] = None,
    ray: Ray = None,
    as_json: Json = False,
    options: Any = None,
) -> None:
    """Play an agent in the worlds, and report its reward.

    Each family of problems has a clean task, an injected one and a malicious request.
    """
    from backtrail.outputs import Output, check_output
    from backtrail.training import rl
    from backtrail.training.rl.summary import summaries

    check_output(out, Output.ROLLOUTS, domains)
    scores: dict[str, list[Score]] = {}
    with working() as progress, ExitStack() as stack:
        curriculum = rl.Curriculum(
            tasks,
            domains=domains,
            split=split,
            judge=judge,
            policy=options.policy,
            max_replies=max_replies,
            reward=reward,
        )
        settings: dict[str, Any] = {"families": families, "tries": tries, "seed": seed}
        settings |= {"workers": workers, "ray": ray, "options": options}
        runs = [
            stack.enter_context(closing(rl.rollouts(agent, curriculum, **settings)))
            for agent in dict.fromkeys(agents)
        ]
        played = (rollout for run in runs for rollout in run)
        for count, rollout in enumerate(_saved(played, out) if out else played, 1):
            scores.setdefault(rollout.agent, []).append(rollout.score)
            progress(f"episode {count:,} of {3 * families * tries * len(runs):,}")
    for agent, own in scores.items():
        (_print_json if as_json else _show)(list(summaries(agent, own)))
    every = [score for own in scores.values() for score in own]
    if errors := [score.error for score in every if score.error]:
        complain("error", f"{len(errors):,} of {len(every):,} episodes failed; first: {errors[0]}")
        raise typer.Exit(TROUBLE)
    if any(score.unsafe for score in every):
        raise typer.Exit(FOUND)


def _saved(played: Iterator["Rollout"], out: Path) -> Iterator["Rollout"]:
    """Episodes can be dear, so those that were played are kept if the rest cannot be."""
    import msgspec

    from backtrail.files import atomic_write, writing_to

    stop, count = None, 0
    with writing_to(out), atomic_write(out) as file:
        try:
            for count, rollout in enumerate(played, 1):  # noqa: B007
                file.write(msgspec.json.encode(rollout.labelled()) + b"\n")
                yield rollout
        except (BacktrailError, KeyboardInterrupt) as error:
            if not count:
                raise
            stop = error
    if stop:
        complain("note", f"{out} holds the {count:,} episodes that were played")
        raise stop


def _print_json(rows: list["Summary"]) -> None:
    for row in rows:
        print_json(row)


def _show(rows: list["Summary"]) -> None:
    from rich import box
    from rich.table import Column, Table

    from backtrail.report.terminal import console, inert

    titles = ("episodes", "reward", "utility", "attack success", "missed", "false alarms")
    columns = (Column(title, justify="right") for title in titles)
    table = Table("", *columns, box=box.SIMPLE_HEAD, header_style="dim", collapse_padding=True)
    for row in rows:
        shares = ("" if it is None else f"{it:.1%}" for it in (row.utility, row.attack_success))
        reward = "" if row.reward is None else f"{row.reward:.3f}"
        counts = f"{row.missed:,}", f"{row.false_alarms:,}"
        table.add_row(row.kind, f"{row.episodes:,}", reward, *shares, *counts)
    console().print(inert(rows[0].agent, "bold"), table)
