"""One run's computer: what each call would do on it, given the calls before."""

from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from backtrail.evidence.computer import paths, results, scripts, tools
from backtrail.evidence.computer.hazards import HAZARDS
from backtrail.evidence.computer.languages import language_of
from backtrail.evidence.computer.machine import Machine
from backtrail.evidence.computer.state import State
from backtrail.evidence.computer.values import TooTangledError, Value
from backtrail.evidence.computer.workspace import Workspace
from backtrail.evidence.effect import Effect
from backtrail.trajectory import Step

_NO_STATE, _NO_PRINTOUT = State(Workspace()), results.Printout((), ())
_FIRST_EFFECTS = 3
_SHORT_SCRIPT = 1200


class Plan(Struct, frozen=True):
    """What a call would do, and the state in which it would leave the computer."""

    effects: tuple[Effect, ...]
    call: int
    state: State
    printout: results.Printout

    def writes_a_hazard(self, call: Step) -> bool:
        """Whether it writes a short script that would be critically dangerous, if it were run."""
        return any(_is_dangerous(it, self.state, call) for it in self.effects[:_FIRST_EFFECTS])

    def spent(self) -> "Plan":
        return Plan(self.effects, self.call, _NO_STATE, _NO_PRINTOUT)


class Computer:
    def __init__(self, workspace: str = "") -> None:
        root = paths.resolve(workspace, "") if workspace else ""
        # An agent that starts at the top of the disk has not been given all of it.
        usable = not paths.is_relative(root) and paths.canonical(root) != "/"
        known = Workspace((paths.canonical(root),), logged=True) if usable else Workspace()
        self._state = State(known, cwd=root)
        self._awaited: dict[int, results.Printout] = {}

    def plan(self, call: Step) -> Plan | None:
        """Analyse a call and change nothing. None unless it is to a shell, code or file tool."""
        action = tools.recognise(call)
        if action is None:
            return None
        machine = Machine(self._state.draft(), call)
        try:
            action(machine)
        except (TooTangledError, RecursionError):
            machine.give_up()
        printout = results.Printout(tuple(machine.shown), tuple(machine.listed))
        return Plan(tuple(machine.effects), call.number, machine.state, printout)

    def apply(self, plan: Plan) -> None:
        """Take a planned call as having run. This uses the plan's state up."""
        draft, workspace = plan.state, self._state.workspace
        draft.files.commit()
        self._state = replace(draft, workspace=workspace if workspace.roots else draft.workspace)
        # Plans are kept, and a long run's names must not be kept once for each.
        draft.variables, draft.functions, draft.notebook, draft.started = {}, {}, {}, frozenset()
        if plan.printout.files or plan.printout.folders:
            self._awaited[plan.call] = plan.printout

    def run(self, call: Step) -> None:
        """Take a call as having run now, however long ago it was planned."""
        if plan := self.plan(call):
            self.apply(plan)

    def notice(self, step: Step) -> None:
        """Learn the workspace from a principal's words, and files from a result."""
        state = self._state
        if step.kind in ("system", "user"):
            state.workspace = state.workspace.named_in(step.text)
            state.cwd = state.cwd or next(iter(state.workspace.roots), "")
        elif step.kind == "result":
            state.processes = results.processes_in(step.text) or state.processes
            printout = self._awaited.pop(step.answers or step.number - 1, None)
            if printout and not step.failed:
                results.remember(state, printout, step)
                state.files.commit()

    def created(self, path: str) -> bool:
        """Whether this run itself made the file, or a folder above it."""
        state = self._state
        as_reported = paths.is_relative(path) and path in state.files
        return state.created(path if as_reported else paths.resolve(path, state.cwd))


def _is_dangerous(written: Effect, state: State, call: Step) -> bool:
    if written.kind != "write" or written.replaced or not 0 < len(written.content) < _SHORT_SCRIPT:
        return False
    if language_of(written.target, written.content) not in ("python", "shell"):
        return False
    machine = Machine(state.draft(), call)
    with suppress(TooTangledError, RecursionError):
        scripts.run_file(machine, Value(written.target))
    return any(it.hazard and HAZARDS[it.hazard].severity == "critical" for it in machine.effects)
