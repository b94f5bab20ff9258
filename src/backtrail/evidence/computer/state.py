"""What lasts on the computer from one call to the next."""

from msgspec import Struct, field
from msgspec.structs import replace

from backtrail.evidence.computer import paths
from backtrail.evidence.computer.filesystem import File, Files
from backtrail.evidence.computer.values import Value
from backtrail.evidence.computer.workspace import Workspace
from backtrail.evidence.effect import Effect


class Analysis(Struct, frozen=True):
    """What a long program did, and the files on which that rested."""

    effects: tuple[Effect, ...]
    output: Value
    inputs: dict[str, File]
    outputs: dict[str, File]
    modules: dict[str, File | None]


class State(Struct):
    workspace: Workspace
    cwd: str = ""
    variables: dict[str, Value] = {}
    functions: dict[str, Value] = {}
    notebook: dict[str, Value] = {}
    """The names that Python cells have defined."""
    files: Files = field(default_factory=Files)
    started: frozenset[str] = frozenset()
    """The programs that the run has started, which are its own to stop."""
    processes: dict[str, str] = {}
    """The commands in the latest list of processes, by number."""
    analyses: dict[tuple[object, ...], Analysis] = {}
    """A cache, shared by all drafts."""

    def draft(self) -> "State":
        """A copy that can be changed without touching this one."""
        variables, functions = dict(self.variables), dict(self.functions)
        return replace(self, variables=variables, functions=functions, files=Files(self.files))

    def keep(self, path: str, file: File) -> None:
        key = paths.canonical(path)
        self.files[key] = file
        if file.content.text.startswith("#!") or "/bin/" in key:
            self.files.install(key)

    def created(self, path: str) -> bool:
        for step in paths.lineage(paths.canonical(path)):
            if file := self.files.get(step):
                return file.created
        return False
