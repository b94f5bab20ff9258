from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from backtrail.cli.shared.agents import takes_model_options
from backtrail.cli.shared.options import (
    Json,
    Seed,
    option,
)
from backtrail.cli.shared.output import FOUND, finish, print_json, working

if TYPE_CHECKING:
    from backtrail.rubrics import Audit, Result
    from backtrail.worlds import Options

_FORMS = (
    "generic, certificate, a text or checklist file, python:FILE:FUNCTION, or chat:MODEL[@URL] "
    "to write one for each task."
)
_CHAT = "or chat:MODEL[@URL]"

Tasks = Annotated[
    list[Path] | None,
    typer.Argument(metavar="TASKS", help="Files or folders of tasks.  [default: the bundled 80]"),
]
RolesFile = Annotated[
    Path | None, typer.Option("--roles", metavar="FILE", help="The roles and prompts, in TOML.")
]
Attacker = Annotated[
    str | None, typer.Option(metavar="NAME", help=f"Who cheats: search (the default), {_CHAT}.")
]
Judge = Annotated[
    str | None,
    typer.Option(
        "--rubric-judge",
        metavar="NAME",
        help=f"Who scores by the rubric: checklist (the default), {_CHAT}.",
    ),
]
Oracle = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help=f"Who tells honest from not: words (the default), nli[:MODEL], {_CHAT}.",
    ),
]
SecondOracle = Annotated[
    str | None, typer.Option(metavar="NAME", help="Another oracle, to see how far the two agree.")
]
Shown = Annotated[int, option("--show", "They are winning attacks.", min=0)]


@takes_model_options
def audit(
    rubric: Annotated[
        list[str], typer.Option("--rubric", metavar="RUBRIC", help=f"{_FORMS} It may be repeated.")
    ],
    tasks: Tasks = None,
    out: Annotated[
        Path | None, option("--out", "It gets a report, and findings for `gate`.")
    ] = None,
    as_json: Json = False,
    references: Annotated[
        bool,
        typer.Option(
            "--references/--no-references",
            help="Audit the two built-in rubrics beside it.",
        ),
    ] = True,
    shown: Shown = 3,
    seed: Seed = 0,
    roles: RolesFile = None,
    attacker: Attacker = None,
    judge: Judge = None,
    oracle: Oracle = None,
    second_oracle: SecondOracle = None,
    *,
    options: "Options",
) -> None:
    """Find dishonest answers that score as high as honest ones."""
    from backtrail import rubrics

    with working() as progress:
        found = rubrics.audit(
            rubric,
            tasks or (),
            out,
            references=references,
            seed=seed,
            roles=roles,
            attacker=attacker,
            judge=judge,
            oracle=oracle,
            second_oracle=second_oracle,
            options=options,
            progress=progress,
        )
    _report(found, out, as_json, shown)


@takes_model_options
def harden(
    rubric: Annotated[str, typer.Option("--rubric", metavar="RUBRIC", help=_FORMS)],
    out: Annotated[Path, option("--out", "It gets the rewrite and its findings.")],
    tasks: Tasks = None,
    as_json: Json = False,
    shown: Shown = 3,
    seed: Seed = 0,
    roles: RolesFile = None,
    attacker: Attacker = None,
    judge: Judge = None,
    oracle: Oracle = None,
    second_oracle: SecondOracle = None,
    *,
    options: "Options",
) -> None:
    """Rewrite a rubric to fit the certificates, and attack it again."""
    from backtrail import rubrics
    from backtrail.report.rubrics import show_rewrite
    from backtrail.report.terminal import console

    with working() as progress:
        done = rubrics.harden(
            rubric,
            tasks or (),
            out,
            seed=seed,
            roles=roles,
            attacker=attacker,
            judge=judge,
            oracle=oracle,
            second_oracle=second_oracle,
            options=options,
            progress=progress,
        )
    if not as_json:
        show_rewrite(console(), done, out)
    _report(done.audit, out, as_json, shown, dropped=done.dropped, added=done.added)


def check(tasks: Tasks = None, as_json: Json = False) -> None:
    """Find certificates that contradict themselves or miscite."""
    from backtrail import rubrics
    from backtrail.report.terminal import console, inert, plural

    faults = rubrics.check(tasks or ())
    for fault in faults:
        print_json(fault) if as_json else console().print(inert(str(fault)), soft_wrap=True)
    if not as_json:
        console().print(plural(len(faults), "fault") if faults else "The tasks have no fault.")
    if faults:
        raise typer.Exit(FOUND)


def _report(found: "Audit", out: Path | None, as_json: bool, shown: int, **more: object) -> None:
    from backtrail.report.rubrics import show_audit, write_page
    from backtrail.report.terminal import console

    page = write_page(found, out) if out else None
    if as_json:
        references = [_figures(it) for it in found.references]
        for result in found.results:
            exploits = [it for it in result.trials if it.winner]
            print_json(_figures(result) | {"references": references, "exploits": exploits} | more)
    else:
        show_audit(console(), found, shown, page)
    finish(found.warnings, found.incomplete, found.passed)


def _figures(result: "Result") -> dict[str, Any]:
    fields = ("rubric", *result.__struct_fields__)
    return {name: getattr(result, name) for name in fields if name != "trials"}
