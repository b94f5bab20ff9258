import typer

from backtrail.cli import serve

app = typer.Typer(
    help="Guard a live agent, before each call and reply.",
    no_args_is_help=True,
    rich_markup_mode=None,
)
app.command("serve")(serve.serve)
