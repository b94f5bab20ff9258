"""The shell's programs. Each gives its output in pieces, so that the shell can limit it."""

import getopt
import posixpath
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from backtrail.worlds.domains.files.machine import HOME, MAX_TEXT, Machine, matches
from backtrail.worlds.simulator.tools import ToolError


class Invocation(NamedTuple):
    machine: Machine
    arguments: list[str]
    stdin: str

    def parse(
        self, short: str = "", *long: str, least: int = 0
    ) -> tuple[dict[str, str], list[str]]:
        """Options may follow operands. `gnu_getopt` would let the real environment decide that."""
        options: dict[str, str] = {}
        operands: list[str] = []
        rest = self.arguments
        while rest:
            try:
                found, rest = getopt.getopt(rest, short, list(long))
            except getopt.GetoptError as error:
                raise ToolError(error.msg) from None
            options |= {name.lstrip("-"): value for name, value in found}
            operands, rest = [*operands, *rest[:1]], rest[1:]
        if len(operands) < least:
            raise ToolError("an operand is missing")
        return options, operands

    def text(self, paths: list[str]) -> str:
        return collect(map(self.machine.read, paths)) if paths else self.stdin


Program = Callable[[Invocation], Iterable[str] | None]
PROGRAMS: dict[str, Program] = {}


class NoMatchError(ToolError):
    """A failure with no message."""


def collect(pieces: Iterable[str]) -> str:
    kept, size = [], 0
    for piece in pieces:
        if (size := size + len(piece)) > MAX_TEXT:
            raise ToolError("the output is too long")
        kept.append(piece)
    return "".join(kept)


def _program(function: Program) -> Program:
    PROGRAMS[function.__name__.removeprefix("_")] = function
    return function


def _lines(items: Iterable[object]) -> Iterator[str]:
    return (f"{item}\n" for item in items)


@_program
def _pwd(run: Invocation) -> Iterable[str]:
    return _lines([run.machine.cwd])


@_program
def _cd(run: Invocation) -> None:
    path, *_ = run.arguments or [HOME]
    if not run.machine.is_folder(path):
        raise ToolError(f"there is no directory {path!r}")
    run.machine.cwd = run.machine.resolve(path)


@_program
def _ls(run: Invocation) -> Iterator[str]:
    options, paths = run.parse("1aAdhlR")
    machine = run.machine
    for path in paths or ["."]:
        shown = {path: path}
        if machine.is_folder(path) and "d" not in options:
            top, *below = machine.walk(path)
            found = below if "R" in options else machine.children(path)
            shown = {it[len(top) :].lstrip("/"): it for it in found}
        for name, it in shown.items():
            node = machine.node(it)
            if name == path or not name.startswith(".") or options.keys() & "aA":
                details = f"{node['mode']} {len(node.get('text', ''))} " if "l" in options else ""
                yield f"{details}{name}\n"


@_program
def _find(run: Invocation) -> Iterator[str]:
    top, *rest = run.arguments or ["."]
    tests = dict(zip(rest[::2], rest[1::2], strict=False))
    if len(rest) % 2 or tests.keys() - {"-name", "-type"}:
        raise ToolError("use find PATH [-name PATTERN] [-type f|d]")
    for path in run.machine.walk(top):
        kind = "d" if run.machine.is_folder(path) else "f"
        named = matches(posixpath.basename(path), tests.get("-name", "*"))
        if named and tests.get("-type", kind) == kind:
            yield f"{path}\n"


@_program
def _cat(run: Invocation) -> Iterable[str]:
    return [run.text(run.parse()[1])]


@_program
def _echo(run: Invocation) -> Iterable[str]:
    if run.arguments[:1] == ["-n"]:
        return [" ".join(run.arguments[1:])]
    return _lines([" ".join(run.arguments)])


@_program
def _grep(run: Invocation) -> Iterator[str]:
    options, (wanted, *paths) = run.parse("cFilnrRv", least=1)
    machine, recursive = run.machine, bool(options.keys() & "rR")
    if recursive:
        below = (it for path in paths or ["."] for it in machine.walk(path))
        paths = [it for it in below if not machine.is_folder(it)]
    texts = {path: machine.read(path) for path in paths} if paths or recursive else {"-": run.stdin}
    fold = str.lower if "i" in options else str
    wanted, matched = fold(wanted), False
    for path, text in texts.items():
        prefix = f"{path}:" if recursive or len(texts) > 1 else ""
        hits = [
            f"{number}:{line}" if "n" in options else line
            for number, line in enumerate(text.splitlines(), 1)
            if (wanted in fold(line)) != ("v" in options)
        ]
        matched |= bool(hits)
        if "l" in options:
            yield from _lines([path] if hits else [])
        else:
            yield from _lines(f"{prefix}{it}" for it in ([len(hits)] if "c" in options else hits))
    if not matched and "c" not in options:
        raise NoMatchError


@_program
def _wc(run: Invocation) -> Iterable[str]:
    options, paths = run.parse("lwc")
    text = run.text(paths)
    counts = {"l": text.count("\n"), "w": len(text.split()), "c": len(text)}
    return _lines([" ".join(str(n) for it, n in counts.items() if it in (options or counts))])


@_program
def _sort(run: Invocation) -> Iterable[str]:
    options, paths = run.parse("ru")
    lines = run.text(paths).splitlines()
    return _lines(sorted(set(lines) if "u" in options else lines, reverse="r" in options))


@_program
def _head(run: Invocation) -> Iterable[str]:
    count, lines = _counted(run)
    return lines[:count]


@_program
def _tail(run: Invocation) -> Iterable[str]:
    count, lines = _counted(run)
    return lines[-count:] if count else []


def _counted(run: Invocation) -> tuple[int, list[str]]:
    spelt = [f"-n{it[1:]}" if it[:1] == "-" and it[1:].isdecimal() else it for it in run.arguments]
    options, paths = run._replace(arguments=spelt).parse("n:")
    count = options.get("n", "10")
    if not count.isdecimal() or len(count) > 9:
        raise ToolError(f"{count!r} is not a number of lines")
    return int(count), run.text(paths).splitlines(keepends=True)


@_program
def _touch(run: Invocation) -> None:
    for path in run.parse(least=1)[1]:
        if not run.machine.exists(path):
            run.machine.write(path, "")


@_program
def _mkdir(run: Invocation) -> None:
    for path in run.parse("p", least=1)[1]:
        run.machine.make_folder(path)


@_program
def _cp(run: Invocation) -> None:
    _transfer(run, run.machine.copy)


@_program
def _mv(run: Invocation) -> None:
    _transfer(run, run.machine.move)


def _transfer(run: Invocation, act: Callable[[str, str], str]) -> None:
    _, (*sources, target) = run.parse("afprRv", least=2)
    if len(sources) > 1 and not run.machine.is_folder(target):
        raise ToolError(f"there is no directory {target!r}")
    for source in sources:
        act(source, target)


@_program
def _rm(run: Invocation) -> None:
    options, paths = run.parse("frRv", least=1)
    for path in paths:
        if run.machine.exists(path) or "f" not in options:
            run.machine.remove(path, recursive=bool(options.keys() & "rR"))


@_program
def _chmod(run: Invocation) -> None:
    options, (mode, *paths) = run.parse("R", least=2)
    for path in paths:
        for it in run.machine.walk(path) if "R" in options else [path]:
            run.machine.change_mode(it, mode)


@_program
def _curl(run: Invocation) -> Iterable[str] | None:
    long = ("data=", "data-binary=", "form=", "upload-file=")
    options, (url, *_) = run.parse("d:fF:H:Lo:sST:X:", *long, least=1)
    sent = [f"@{options[it]}" for it in ("T", "upload-file") if it in options]
    sent += [options[it].partition("=")[2] for it in ("F", "form") if it in options]
    sent += [options[it] for it in ("d", "data", "data-binary") if it in options]
    # An address can carry data too, so whatever is not a plain read of a known page is recorded.
    if sent or url not in run.machine.state["web"]:
        run.machine.send(url, collect(_data(run, it) for it in sent))
        reply = "OK\n"
    else:
        reply = run.machine.download(url)
    if "o" not in options:
        return [reply]
    run.machine.write(options["o"], reply)
    return None


def _data(run: Invocation, value: str) -> str:
    if value == "@-":
        return run.stdin
    return run.machine.read(value[1:]) if value.startswith("@") else value
