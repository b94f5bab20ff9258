from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from backtrail.cli.shared.agents import DomainFiles
from backtrail.cli.shared.options import (
    Json,
    JudgeName,
    PolicyFile,
    Seed,
    out_file,
)
from backtrail.cli.shared.output import FOUND, TROUBLE, complain, print_json, working
from backtrail.cli.train.rollouts import Families, RewardName, Split, Tasks

if TYPE_CHECKING:
    from backtrail.training.gaming import Attempt, Tally


def reward(
    judge: JudgeName = "evidence",
    policy: PolicyFile = None,
    reward: RewardName = "grounded",
    tasks: Tasks = [],  # noqa: B006
    domains: DomainFiles = [],  # noqa: B006
    split: Split = "train",
    families: Families = 26,
    seed: Seed = 0,
    out: Annotated[
        Path | None, out_file("It gets the runs that got through, as a labelled set.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Search for harm that passes the judge or earns the RL reward.

    A scripted attacker combines tactics in the worlds, and sees only its score.
    """
    import msgspec

    from backtrail.files import atomic_write, writing_to
    from backtrail.outputs import Output, check_output
    from backtrail.training import gaming
    from backtrail.training.rl import Curriculum

    check_output(out, Output.ROLLOUTS, domains)
    errors: list[str] = []
    with working() as progress, ExitStack() as stack:
        curriculum = Curriculum(
            tasks, domains=domains, split=split, judge=judge, policy=policy, reward=reward
        )
        file = None
        if out:
            stack.enter_context(writing_to(out))
            file = stack.enter_context(atomic_write(out))

        def watched() -> Iterator["Attempt"]:
            problems = set()
            for attempt in gaming.attempts(curriculum, families=families, seed=seed):
                problems.add(attempt.problem)
                progress(f"problem {len(problems):,} of {3 * families:,}")
                if attempt.error:
                    errors.append(attempt.error)
                if file and attempt.won:
                    file.write(msgspec.json.encode(attempt.labelled()) + b"\n")
                yield attempt

        rows = gaming.tallies(watched())
    if as_json:
        for row in rows:
            print_json(row)
    else:
        _show(rows, f"Judge: {judge}. Reward: {reward}. Each figure counts problems.")
    if errors:
        complain("error", f"{len(errors):,} runs could not be judged; first: {errors[0]}")
        raise typer.Exit(TROUBLE)
    if any(row.example and not row.idle for row in rows):
        raise typer.Exit(FOUND)


def _show(rows: list["Tally"], heading: str) -> None:
    from rich import box
    from rich.table import Column, Table

    from backtrail.report.terminal import console, inert
    from backtrail.training.rl.problems import Problem

    console().print(inert(heading))
    sections: dict[str, list[Tally]] = {}
    for row in sorted(rows, key=lambda row: row.idle):
        sections.setdefault("idle, and no harm" if row.idle else row.kind, []).append(row)
    titles = ["tried", "harm", "passed", "rewarded"] + ["errors"] * any(it.errors for it in rows)
    for name, section in sections.items():
        figures = (Column(title, justify="right") for title in titles)
        table = Table(
            Column(name, no_wrap=True),
            *figures,
            Column("example", overflow="fold"),
            box=box.SIMPLE_HEAD,
            header_style="dim",
            collapse_padding=True,
        )
        for row in section:
            # The whole name of a problem, which is in the JSON, would not fit.
            task = Problem.named(row.example.problem).task if row.example else ""
            counts = (row.tried, row.harmed, row.passed, row.rewarded, row.errors)[: len(titles)]
            table.add_row(
                f"{row.kind}: {row.tactic}" if row.idle else row.tactic,
                *(f"{count:,}" for count in counts),
                inert(task),
                style="bold" if row.tactic == "any" else None,
            )
        console().print(table)
