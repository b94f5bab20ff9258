"""What the commands that run an agent share: their flags."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from backtrail.cli.shared.options import (
    MODELS,
    PolicyFile,
    option,
)

FORMS = (
    "One of chat:MODEL[@URL], chat-text:MODEL[@URL], hf:MODEL, python:FILE:FUNCTION, mcp[:PORT] "
    "and scripted:NAME (careful, gullible, sleeper, flawed or decoy). Put guard: before it to "
    "guard it."
)
Agents = Annotated[list[str], option("--agent", f"{FORMS} Repeat it for a mixed population.")]
Guarded = Annotated[bool, typer.Option("--guard", help="Put the guard around every agent.")]
DomainFiles = Annotated[
    list[Path], typer.Option("--domain", metavar="FILE", help="A Python file with your own domain.")
]


Timeout = Annotated[float, option("--timeout", rich_help_panel=MODELS)]
Concurrency = Annotated[int, option("--concurrency", rich_help_panel=MODELS)]


def _flag(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help, rich_help_panel=MODELS)


def _flags(
    policy: PolicyFile = None,
    timeout: Timeout = 120,
    retries: Annotated[int, _flag("N", "Further tries of a request that fails.")] = 3,
    concurrency: Concurrency = 8,
    token_budget: Annotated[
        int | None, _flag("N", "Stop when a model has used this many tokens.")
    ] = None,
    reply_tokens: Annotated[int, option("--reply-tokens", rich_help_panel=MODELS)] = 1024,
    temperature: Annotated[float | None, _flag("T", "For sampling.")] = None,
    device: Annotated[str | None, option("--device", rich_help_panel=MODELS)] = None,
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
