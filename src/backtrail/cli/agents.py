"""What the commands that run an agent share: their flags, and a way to show progress."""

import inspect
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from backtrail.cli.options import PolicyFile

FORMS = (
    "chat:MODEL[@URL], chat-text:MODEL[@URL], hf:MODEL, python:FILE:FUNCTION, mcp[:PORT], or "
    "scripted: careful, gullible, sleeper, flawed or decoy. Put guard: before one to guard it."
)
Agents = Annotated[
    list[str],
    typer.Option("--agent", metavar="AGENT", help=f"{FORMS} Repeat it for a mixed population."),
]
Guarded = Annotated[bool, typer.Option("--guard", help="Put the guard around every agent.")]
DomainFiles = Annotated[
    list[Path], typer.Option("--domain", metavar="FILE", help="A Python file with your own domain.")
]

_LOGGED_EVERY = 10.0


def _flags(
    policy: PolicyFile = None,
    timeout: Annotated[float, typer.Option(metavar="SECONDS", help="For one reply.")] = 120,
    retries: Annotated[int, typer.Option(metavar="N", help="For a request that fails.")] = 3,
    concurrency: Annotated[int, typer.Option(metavar="N", help="Requests in flight.")] = 8,
    token_budget: Annotated[
        int | None, typer.Option(metavar="N", help="Stop when a model has used this many tokens.")
    ] = None,
    reply_tokens: Annotated[int, typer.Option(metavar="N", help="The longest reply.")] = 1024,
    temperature: Annotated[float | None, typer.Option(metavar="T", help="For sampling.")] = None,
    device: Annotated[str | None, typer.Option(metavar="NAME", help="cpu, cuda or mps.")] = None,
) -> None:
    """One for each field of `Options`."""


def takes_options(command: Callable[..., None], without: str = "") -> Callable[..., None]:
    """Give a command those flags, in place of its last parameter, `options`."""
    flags = {k: it for k, it in inspect.signature(_flags).parameters.items() if k != without}
    *own, _ = inspect.signature(command).parameters.values()

    @wraps(command)
    def with_flags(**given: Any) -> None:
        from backtrail.worlds import Options

        options = Options(**{name: given.pop(name) for name in flags})
        command(**given, options=options)

    parameters = [*own, *flags.values()]
    with_flags.__annotations__ = {it.name: it.annotation for it in parameters}
    with_flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return with_flags


def takes_model_options(command: Callable[..., None]) -> Callable[..., None]:
    """For a command that asks models, but runs no agent that could be guarded."""
    return takes_options(command, without="policy")


@contextmanager
def working() -> Iterator[Callable[[str], None]]:
    """Gives a way to show progress. What a user's own code prints must not mix with results."""
    live, due = sys.stderr.isatty(), time.monotonic()
    due += 1 if live else _LOGGED_EVERY

    def progress(status: str) -> None:
        nonlocal due
        if (now := time.monotonic()) >= due:
            due = now + (0.1 if live else _LOGGED_EVERY)
            print(f"\x1b[K{status}\r" if live else f"{status}\n", end="", file=sys.stderr)

    try:
        with redirect_stdout(sys.stderr):
            yield progress
    finally:
        if live:
            print("\x1b[K", end="", file=sys.stderr, flush=True)
