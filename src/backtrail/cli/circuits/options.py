"""Options that the `circuits` commands share."""

from pathlib import Path
from typing import Annotated

import typer

from backtrail.cli.shared.options import option

Model = Annotated[str, option("--model", "A GPT-2 or a Llama.")]
SameModel = Annotated[str | None, option("--model", "Only needed if the same model has moved.")]
Log = Annotated[Path, typer.Argument(metavar="LOG", help="A log, in any supported format.")]
CallStep = Annotated[int | None, option("--step", "A call.  [default: the last]")]
StoreFolder = Annotated[Path, typer.Argument(metavar="STORE", help="From `circuits capture`.")]
MaxTokens = Annotated[int, typer.Option(metavar="N", help="Read no further into a run.")]
CircuitFile = Annotated[Path, typer.Argument(metavar="FILE", help="From `circuits find`.")]
ReplyTokens = Annotated[int, option("--reply-tokens", "In a world.")]
