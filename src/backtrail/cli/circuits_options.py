"""Options that the `circuits` commands share."""

from pathlib import Path
from typing import Annotated

import typer

Model = Annotated[
    str,
    typer.Option(
        "--model", metavar="NAME", help="A GPT-2 or Llama on Hugging Face, or its folder."
    ),
]
SameModel = Annotated[
    str | None,
    typer.Option("--model", metavar="NAME", help="Where the same model is now, if it has moved."),
]
Device = Annotated[
    str | None, typer.Option(metavar="NAME", help="cpu, cuda or mps.  [default: a GPU, if any]")
]
Seed = Annotated[int, typer.Option(metavar="N", min=0, max=2**32, help="For every random draw.")]
Log = Annotated[Path, typer.Argument(metavar="LOG", help="A log, in any supported format.")]
RunId = Annotated[
    str | None, typer.Option(metavar="ID", help="The run's id, or its start, if LOG has several.")
]
CallStep = Annotated[int | None, typer.Option(metavar="N", help="A call.  [default: the last]")]
StoreFolder = Annotated[Path, typer.Argument(metavar="STORE", help="From `circuits capture`.")]
MaxTokens = Annotated[int, typer.Option(metavar="N", help="Read no further into a run.")]
CircuitFile = Annotated[Path, typer.Argument(metavar="FILE", help="From `circuits find`.")]
ReplyTokens = Annotated[int, typer.Option(metavar="N", help="The longest reply, in a world.")]
