"""Typer's commands and groups, loaded on demand, with plain help in sections."""

import inspect
import re
from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import Any, NamedTuple, TypeAlias

import typer
from typer.core import TyperCommand, TyperGroup

# Typer keeps its copy of Click private, so Click's types are `Any` here.
Context: TypeAlias = Any
Formatter: TypeAlias = Any
Parameter: TypeAlias = Any

_PYDANTIC_WORDING = re.compile(r"^Value error, |, unable to parse string as .*")


class Menu(NamedTuple):
    help: str
    sections: "dict[str, dict[str, str | Menu]]"
    """Under each heading, names for `MODULE:FUNCTION` in the `cli` package, or for menus."""


def group_of(menu: Menu) -> type[TyperGroup]:
    class Group(TyperGroup):
        def __init__(self, **settings: Any) -> None:
            settings.update(help=menu.help, rich_markup_mode=None)
            super().__init__(**settings)
            self.commands = _Commands(menu)  # type: ignore[assignment]

        def list_commands(self, ctx: Context) -> list[str]:
            return list(self.commands)

        def format_options(self, ctx: Context, formatter: Formatter) -> None:
            width = max(map(len, self.commands))
            for heading, entries in menu.sections.items():
                rows = [(name.ljust(width), summary_of(it)) for name, it in entries.items()]
                with formatter.section(heading):
                    formatter.write_dl(rows)
            _write_parameters(self.get_params(ctx), formatter)

    return Group


def summary_of(entry: str | Menu) -> str:
    text = entry.help if isinstance(entry, Menu) else inspect.getdoc(_function(entry)) or ""
    return text.partition("\n")[0]


class _Commands(Mapping[str, Any]):
    def __init__(self, menu: Menu) -> None:
        self._entries = {name: it for each in menu.sections.values() for name, it in each.items()}

    def __getitem__(self, name: str) -> Any:
        if isinstance(entry := self._entries[name], Menu):
            return group_of(entry)(name=name, no_args_is_help=True)
        alone = typer.Typer(add_completion=False, rich_markup_mode=None)
        alone.command(name, cls=_Command)(_function(entry))
        return typer.main.get_command(alone)

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)


class _Command(TyperCommand):
    def collect_usage_pieces(self, ctx: Context) -> list[str]:
        """What must be given, in the form in which it is typed."""
        given: list[Parameter] = self.get_params(ctx)
        arguments = [it for it in given if it.param_type_name == "argument"]
        return [
            *(_spelling(it) if it.required else f"[{_spelling(it)}]" for it in arguments),
            *(f"{it.opts[0]} {it.metavar}" for it in given if it.required and it not in arguments),
            "[OPTIONS]",
        ]

    def format_options(self, ctx: Context, formatter: Formatter) -> None:
        _write_parameters(self.get_params(ctx), formatter)

    def parse_args(self, ctx: Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except typer.BadParameter as error:
            error.message = _PYDANTIC_WORDING.sub("", error.message)
            raise


def _function(entry: str) -> Any:
    module, _, name = entry.partition(":")
    return getattr(import_module(f"backtrail.cli.{module}"), name)


def _write_parameters(parameters: list[Parameter], formatter: Formatter) -> None:
    sections: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
    for it in parameters:
        usual = "Arguments" if it.param_type_name == "argument" else "Options"
        heading = getattr(it, "rich_help_panel", None) or usual
        sections.setdefault(heading, []).append((_spelling(it), f"{it.help}{_remark(it)}"))
    for heading, rows in sections.items():
        if rows:
            with formatter.section(heading):
                formatter.write_dl(rows)


def _spelling(parameter: Parameter) -> str:
    if parameter.param_type_name == "argument":
        return f"{parameter.metavar}{'...' * (parameter.nargs != 1)}"
    names = ", ".join(sorted(parameter.opts, key=len))
    if parameter.secondary_opts:
        return f"{names} / {parameter.secondary_opts[0]}"
    return names if parameter.is_flag else f"{names} {parameter.metavar}"


def _remark(parameter: Parameter) -> str:
    if parameter.param_type_name == "argument":
        return ""
    if parameter.required:
        return "  [required]"
    if parameter.is_flag:
        return "  [default: on]" if parameter.default is True else ""
    return "" if parameter.default in (None, "", [], ()) else f"  [default: {parameter.default}]"
