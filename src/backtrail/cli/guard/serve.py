import os
from pathlib import Path
from typing import Annotated

import typer

from backtrail.cli.shared.options import JudgeName, PolicyFile
from backtrail.cli.shared.output import complain


def serve(
    host: Annotated[
        str,
        typer.Option(
            metavar="ADDRESS", help="Where to listen. Any but a loopback address needs a token."
        ),
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, help="The port; 0 takes any that is free.")
    ] = 8471,
    policy: PolicyFile = None,
    judge: JudgeName = "evidence",
    state: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="Keep runs and decision logs here.  [default: ~/.local/state/backtrail]",
        ),
    ] = None,
    workspace: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The folder that coding agents may change freely."),
    ] = None,
    upstream: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Also be a proxy for this OpenAI-compatible base URL."),
    ] = None,
    token_file: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Require this token.  [default: $BACKTRAIL_TOKEN]"),
    ] = None,
    max_runs: Annotated[
        int, typer.Option(metavar="N", min=1, help="Runs in memory. The rest wait on disk.")
    ] = 1000,
    max_body: Annotated[
        int, typer.Option(metavar="MB", min=1, help="The largest request, or upstream answer.")
    ] = 32,
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A name by which clients reach it.")
    ] = None,
    allow_origin: Annotated[
        list[str] | None, typer.Option(metavar="ORIGIN", help="A web origin that may call it.")
    ] = None,
) -> None:
    """Guard agents over HTTP.

    They call it directly or through LiteLLM, or it stands as a proxy for their model.
    """
    from backtrail.extras import require

    require("serve", "the server")
    from backtrail.files import read_text
    from backtrail.serving.server import Server, log_to_stderr
    from backtrail.serving.settings import Settings

    token = os.environ.get("BACKTRAIL_TOKEN") or None
    settings = Settings(
        host=host,
        port=port,
        policy=policy,
        judge=judge,
        state=state,
        workspace=os.path.normpath(workspace.absolute()) if workspace else "",
        upstream=upstream,
        token=read_text(token_file, "token").strip() if token_file else token,
        max_runs=max_runs,
        max_body=max_body << 20,
        hosts=tuple(allow_host or ()),
        origins=tuple(allow_origin or ()),
    )
    server = Server(settings)
    complain("note", f"guarding on {server.url}, with state in {server.state}")
    log_to_stderr()
    server.run()
