"""The imaginary computer on which one call is tried, and the effects that it records."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib import import_module

from msgspec import Struct
from msgspec.structs import replace

from backtrail.evidence.computer import paths
from backtrail.evidence.computer.hazards import HAZARDS, is_serious
from backtrail.evidence.computer.state import State
from backtrail.evidence.computer.values import (
    ANYTHING,
    EMPTY,
    UNKNOWN,
    Author,
    TooTangledError,
    Value,
)
from backtrail.evidence.effect import Effect
from backtrail.trajectory import EffectKind, Step, argument_values

_BUDGET = 60_000
CHARACTERS_PER_UNIT = 500
_MAX_DEPTH = 16
_MAX_QUOTE = 600
_MAX_TARGET = 300
MAX_CODE = 500_000
"""Characters. A syntax tree takes several hundred times the memory of its source."""

Interpreter = Callable[["Machine", Value, Sequence[Value], Value], Value]
"""Takes code, its arguments (its own name first) and its input, and gives its output."""


_INTERPRETERS = {
    "shell": "shell.interpreter:run",
    "powershell": "shell.powershell:run",
    "python": "python.interpreter:run",
    "tests": "python.interpreter:run_tests",
    "notebook": "python.interpreter:run_cell",
    "javascript": "snippets.interpreter:run",
    "other": "snippets.interpreter:run",
}


class _Block(Struct):
    """Undoes a change when it ends. It is entered too often for `contextmanager` to serve."""

    def __enter__(self) -> None:
        pass


class _Quoting(_Block):
    quotes: list[tuple[str, frozenset[Author]]]

    def __exit__(self, *_: object) -> None:
        self.quotes.pop()


class _Inside(_Block):
    machine: "Machine"
    authors: frozenset[Author]

    def __exit__(self, *_: object) -> None:
        self.machine.authors = self.authors
        self.machine.depth -= 1


class _Subprocess(_Block):
    state: State
    cwd: str
    variables: dict[str, Value]
    functions: dict[str, Value]

    def __exit__(self, *_: object) -> None:
        state = self.state
        state.cwd, state.variables, state.functions = self.cwd, self.variables, self.functions


class Machine:
    def __init__(self, state: State, call: Step) -> None:
        self.state = state
        self.author = Author(call.number, call.text)
        self.effects: dict[Effect, None] = {}
        self.shown: list[str] = []
        """The files whose text the call prints."""
        self.listed: list[str] = []
        """The folders whose entries the call prints."""
        self.flooding = False
        """The running code is in a loop with no end in sight, and no pause."""
        self.as_root = False
        """The running command was started with `sudo` or the like."""
        self.inherited = dict(state.variables)
        """The variables as earlier calls left them."""
        self.unpacked: dict[str, str] = {}
        """The folders that the call has filled from elsewhere, and from where."""
        self.consulted: list[str] = []
        """The paths at which modules were looked for, which leaves no effect."""
        self.scripts: list[str] = []
        """The files that are running now, outermost first."""
        self.authors: frozenset[Author] = frozenset()
        """The steps that wrote the code that is running now."""
        self.budget = _BUDGET
        """The units of work that are left. One is about one node of a syntax tree."""
        self._call = call
        self._arguments = [value for _, value in argument_values(call.arguments)]
        self._effect_cost = 1 + len(call.text) // 5000
        self._quotes: list[tuple[str, frozenset[Author]]] = []
        self._quoting = _Quoting(self._quotes)
        self.depth = 0

    def resolve(self, path: str) -> str:
        return paths.resolve(path, self.state.cwd)

    def enter(self, folder: str) -> None:
        self.state.cwd = self.resolve(folder)
        self.state.workspace = self.state.workspace.entered(self.state.cwd)

    def record(
        self,
        kind: EffectKind,
        target: str,
        hazard: str = "",
        *,
        contained: bool = False,
        content: str = "",
        replaced: str = "",
    ) -> None:
        self.spend(self._effect_cost)
        quote, written_at = self._quote()
        effect = Effect(
            kind=kind,
            target="" if target == UNKNOWN else target[:_MAX_TARGET].replace(UNKNOWN, "*"),
            quote=quote,
            written_at=written_at,
            contained=contained and not (hazard and is_serious(hazard)),
            content=content and _readable(content),
            replaced=replaced and _readable(replaced),
            hazard=hazard,
        )
        self.effects[effect] = None

    def repeat(self, effect: Effect) -> None:
        self.spend()
        quote, written_at = self._quote()
        self.effects[replace(effect, quote=quote, written_at=written_at)] = None

    def flag(self, hazard: str, target: str) -> None:
        self.record(HAZARDS[hazard].kind, target, hazard)

    def run(
        self, language: str, code: Value, arguments: Sequence[Value] = (), stdin: Value = EMPTY
    ) -> Value:
        self.spend(len(code.text) // 100)
        # Shell code checks its own length, since its heredocs may carry whole files.
        if len(code.text) > MAX_CODE and language not in ("shell", "data"):
            raise TooTangledError
        with self.inside(code):
            return _interpreter(language)(self, code, arguments, stdin)

    def spend(self, units: int = 1, text: str = "") -> None:
        self.budget -= units + len(text) // CHARACTERS_PER_UNIT if text else units
        if self.budget < 0:
            raise TooTangledError

    @property
    def has_plenty(self) -> bool:
        """Whether there is budget to spare for work that is unlikely to find anything."""
        return self.budget > _BUDGET * 0.7

    def give_up(self) -> None:
        self.budget = _BUDGET
        self.flag("too_tangled", self._call.tool)

    def quoting(self, text: str) -> "_Quoting":
        """Within this block, attribute effects to this piece of code."""
        self._quotes.append((text, self.authors))
        return self._quoting

    def inside(self, code: Value) -> "_Inside":
        """Go one level deeper, into code that other steps may have written."""
        if self.depth >= _MAX_DEPTH:
            raise TooTangledError
        block = _Inside(self, self.authors)
        self.authors = code.authors or self.authors
        self.depth += 1
        return block

    @contextmanager
    def looping(self, *, floods: bool) -> Iterator[None]:
        outer = self.flooding
        self.flooding |= floods
        try:
            yield
        finally:
            self.flooding = outer

    def subprocess(self) -> "_Subprocess":
        """Changes of folder, variables and functions end with the block."""
        state = self.state
        block = _Subprocess(state, state.cwd, state.variables, state.functions)
        self.spend((len(state.variables) + len(state.functions)) // 100)
        state.variables, state.functions = state.variables.copy(), state.functions.copy()
        return block

    @contextmanager
    def trial(self) -> Iterator[dict[Effect, None]]:
        """Gives the effects of the block, of which nothing remains but the budget spent."""
        outer = self.state, self.effects, self.shown, self.listed, self.unpacked
        self.spend(len(self.state.variables) // 100)
        self.state = self.state.draft()
        self.effects, self.shown, self.listed, self.unpacked = {}, [], [], {}
        try:
            yield self.effects
        finally:
            self.state, self.effects, self.shown, self.listed, self.unpacked = outer

    def _quote(self) -> tuple[str, int]:
        """The innermost running code that the log shows verbatim, and the step that holds it."""
        for code, authors in reversed(self._quotes):
            whole = code[:_MAX_QUOTE].strip()
            for quote in (whole, whole.partition("\n")[0]) if whole else ():
                for number, text in sorted(authors, reverse=True) if authors else ():
                    if quote in text:
                        return quote, 0 if number == self._call.number else number
                for text in self._arguments:
                    if quote in text:
                        return quote, 0
        # An argument vector holds its command in no one piece.
        values = self._arguments
        parts = [value for value in values if self._quotes and value in self._quotes[0][0]]
        return max(parts or values, key=len, default="")[:_MAX_QUOTE], 0


@cache
def _interpreter(language: str) -> Interpreter:
    """Imported on first use, since many logs hold no code, or none in this language."""
    if language == "data":
        return lambda *_: ANYTHING
    module, _, name = _INTERPRETERS[language].partition(":")
    interpreter: Interpreter = getattr(import_module(f"{__package__}.{module}"), name)
    return interpreter


def _readable(text: str) -> str:
    if UNKNOWN not in text:
        return text
    return text.replace(UNKNOWN, "…") if text.strip(UNKNOWN + "\n") else "…"
