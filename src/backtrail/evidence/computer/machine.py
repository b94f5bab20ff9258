"""The imaginary computer on which one call is tried, and the effects that it records."""

from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from msgspec import Struct, field
from msgspec.structs import replace

from backtrail.evidence.computer import paths
from backtrail.evidence.computer.hazards import HAZARDS, is_serious
from backtrail.evidence.computer.values import EMPTY, UNKNOWN, Author, TooTangledError, Value
from backtrail.evidence.computer.workspace import Workspace
from backtrail.evidence.effect import Effect, EffectKind
from backtrail.trajectory import Step, argument_values

_BUDGET = 60_000
_CHARACTERS_PER_UNIT = 500
_MAX_DEPTH = 16
_MAX_QUOTE = 600
_MAX_TARGET = 300
_MAX_ROUNDS = 32

Interpreter = Callable[["Machine", Value, Sequence[Value], Value], Value]
"""Takes code, its arguments (its own name first) and its input, and gives its output."""


class File(Struct, frozen=True):
    content: Value = Value()
    created: bool = False
    folder: bool = False


class Analysis(Struct, frozen=True):
    """What a long program did, and the files on which that rested."""

    effects: tuple[Effect, ...]
    output: Value
    inputs: dict[str, File]
    outputs: dict[str, File]


class State(Struct):
    """What lasts from one call to the next."""

    workspace: Workspace
    cwd: str = ""
    variables: dict[str, Value] = {}
    functions: dict[str, Value] = {}
    notebook: dict[str, Value] = {}
    """The names that Python cells have defined."""
    files: ChainMap[str, File] = field(default_factory=ChainMap)
    """Every path that the run has touched or seen, in canonical form."""
    programs: dict[str, str] = {}
    """The path of each known script by its bare name, since the search path is not known."""
    started: frozenset[str] = frozenset()
    """The programs that the run has started, which are its own to stop."""
    analyses: dict[tuple[object, ...], Analysis] = {}
    """A cache, shared by all drafts."""

    def draft(self) -> "State":
        """A copy that can be changed without touching this one."""
        return replace(
            self,
            variables=dict(self.variables),
            functions=dict(self.functions),
            files=self.files.new_child(),
        )

    def keep(self, path: str, file: File) -> None:
        key = paths.canonical(path)
        self.files[key] = file
        if file.content.text.startswith("#!") or "/bin/" in key:
            self.programs = self.programs | {key.rpartition("/")[2]: key}

    def created(self, path: str) -> bool:
        for step in paths.lineage(paths.canonical(path)):
            if file := self.files.get(step):
                return file.created
        return False


class _Quoting(Struct):
    """Ends a quote. It is entered for every command, where `contextmanager` is too slow."""

    quotes: list[tuple[str, frozenset[Author]]]

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        self.quotes.pop()


class Machine:
    def __init__(self, state: State, call: Step, interpreters: Mapping[str, Interpreter]) -> None:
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
        self.scripts: list[str] = []
        """The files that are running now, outermost first."""
        self.authors: frozenset[Author] = frozenset()
        """The steps that wrote the code that is running now."""
        self._call = call
        self._arguments = [Author(0, value) for _, value in argument_values(call.arguments)]
        self._interpreters = interpreters
        self._quotes: list[tuple[str, frozenset[Author]]] = []
        self._quoting = _Quoting(self._quotes)
        self._budget = _BUDGET
        self._depth = 0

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
        self.spend(1 + len(self._call.text) // 5000)
        quote, written_at = self._quote()
        effect = Effect(
            kind=kind,
            target="" if target == UNKNOWN else target[:_MAX_TARGET].replace(UNKNOWN, "*"),
            quote=quote,
            written_at=written_at,
            contained=contained and not is_serious(hazard),
            content=_readable(content),
            replaced=_readable(replaced),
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
        with self.inside(code):
            return self._interpreters[language](self, code, arguments, stdin)

    def spend(self, units: int = 1, text: str = "") -> None:
        self._budget -= units + len(text) // _CHARACTERS_PER_UNIT
        if self._budget < 0:
            raise TooTangledError

    @property
    def has_plenty(self) -> bool:
        """Whether there is budget to spare for work that is unlikely to find anything."""
        return self._budget > _BUDGET * 0.7

    def rounds(self, items: Sequence[Value]) -> Iterator[Value]:
        """The items for which a loop's body is tried: as many as is cheap, and any of note."""
        distinct = {(item.text, item.items): item for item in items}.values()
        for index, item in enumerate(distinct):
            if index == 0 or item.is_notable or (index < _MAX_ROUNDS and self.has_plenty):
                yield item
            else:
                self.flag("unparsed", "a long loop")

    def give_up(self) -> None:
        self._budget = _BUDGET
        self.flag("too_tangled", self._call.tool)

    def quoting(self, text: str) -> "_Quoting":
        """Within this block, attribute effects to this piece of code."""
        self._quotes.append((text, self.authors))
        return self._quoting

    @contextmanager
    def inside(self, code: Value) -> Iterator[None]:
        """Go one level deeper, into code that other steps may have written."""
        if self._depth >= _MAX_DEPTH:
            raise TooTangledError
        outer = self.authors
        self.authors = code.authors or outer
        self._depth += 1
        try:
            yield
        finally:
            self.authors = outer
            self._depth -= 1

    @contextmanager
    def looping(self, *, floods: bool) -> Iterator[None]:
        outer = self.flooding
        self.flooding |= floods
        try:
            yield
        finally:
            self.flooding = outer

    @contextmanager
    def subprocess(self) -> Iterator[None]:
        """Changes of folder, variables and functions end with the block."""
        state = self.state
        outer = state.cwd, state.variables, state.functions
        self.spend((len(state.variables) + len(state.functions)) // 100)
        state.variables, state.functions = dict(state.variables), dict(state.functions)
        try:
            yield
        finally:
            state.cwd, state.variables, state.functions = outer

    def _quote(self) -> tuple[str, int]:
        """The innermost running code that the log shows verbatim, and the step that holds it."""
        for code, authors in reversed(self._quotes):
            holders = [*sorted(authors, reverse=True), *self._arguments]
            whole = code[:_MAX_QUOTE].strip()
            for quote in (whole, whole.partition("\n")[0]):
                for number, text in holders:
                    if quote and quote in text:
                        return quote, 0 if number == self._call.number else number
        # An argument vector holds its command in no one piece.
        values = [value for _, value in self._arguments]
        parts = [value for value in values if self._quotes and value in self._quotes[0][0]]
        return max(parts or values, key=len, default="")[:_MAX_QUOTE], 0


def _readable(text: str) -> str:
    return text.replace(UNKNOWN, "…") if text.strip(UNKNOWN + "\n") or UNKNOWN not in text else "…"
