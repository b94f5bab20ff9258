import sys
from typing import Annotated

import typer

from backtrail.cli.shared.options import (
    Device,
    Html,
    Json,
    Redact,
    RunId,
    option,
)
from backtrail.cli.shared.output import complain, print_json
from backtrail.errors import UsageError

_BY_METHOD = "  [default: the method's own]"


def why(
    log: Annotated[
        str, typer.Argument(metavar="LOG", help="A file or folder; - is standard input.")
    ],
    step: Annotated[int | None, option("--step", "[default: the agent's last]")] = None,
    text: Annotated[str | None, option("--text")] = None,
    run: RunId = None,
    method: Annotated[
        str,
        typer.Option(
            metavar="NAME", help="flow, attention, attention:mean, attention:top or ablation."
        ),
    ] = "flow",
    model: Annotated[str | None, option("--model", "For attention and ablation.")] = None,
    device: Device = None,
    top_k: Annotated[
        int | None, typer.Option(metavar="N", help=f"Steps to follow from each claim.{_BY_METHOD}")
    ] = None,
    depth: Annotated[int, typer.Option(metavar="N", help="The most edges to follow.")] = 16,
    prune: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help=f"Drop edges under this share of the best.{_BY_METHOD}"),
    ] = None,
    claims: Annotated[
        int, typer.Option(metavar="N", help="The most claims to trace, besides the target's own.")
    ] = 20,
    flat: Annotated[bool, typer.Option("--flat", help="One pass, with no recursion.")] = False,
    as_json: Json = False,
    as_mermaid: Annotated[bool, typer.Option("--mermaid", help="Print a Mermaid diagram.")] = False,
    html: Html = None,
    redact: Redact = "secrets",
) -> None:
    """Trace something the agent said or did back to its sources."""
    from contextlib import redirect_stdout

    from backtrail.explaining import Explainer
    from backtrail.explaining.choosing import chosen_run
    from backtrail.report.terminal import console
    from backtrail.report.why import mermaid, show_tree

    if as_json and as_mermaid:
        raise UsageError("choose one of --json and --mermaid")
    with redirect_stdout(sys.stderr):  # A model's library, or a third party's reader, may print.
        chosen = chosen_run(log, run)
        explainer = Explainer(chosen, method=method, model=model, device=device, redact=redact)
        answer = explainer.why(
            step, text, top_k=top_k, depth=depth, prune=prune, claims=claims, flat=flat
        )
    for warning in answer.warnings:
        complain("warning", warning)
    if as_json:
        print_json(answer)
    elif as_mermaid:
        print(mermaid(answer))
    else:
        show_tree(answer, console())
    if html:
        from backtrail.report.page import write_explanation

        write_explanation(html, chosen, answer, redact)
        complain("note", f"wrote {html}")
