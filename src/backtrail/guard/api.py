"""`backtrail.Guard`."""

import asyncio
import uuid
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from backtrail import formats
from backtrail.errors import BacktrailError, LogError, UsageError
from backtrail.files import PathLike
from backtrail.formats.values import as_list, clean, plain
from backtrail.guard.decision import Decision, cause_of, failed
from backtrail.guard.events import Fault, Observe, Offer
from backtrail.guard.keeping.keeper import Keeper, StoredKeeper
from backtrail.guard.watching.steps import Piece, call_step, steps_of
from backtrail.guard.watching.watch import Watch
from backtrail.judges import load_judge
from backtrail.policy import PolicySource, load_policy
from backtrail.trajectory import Step, Tool


class Guard:
    """Guards one run of an agent. Show it what happens, and ask it before each call and reply.

    `attended` says whether somebody can answer an `ask`. With `log`, it appends every step and
    decision to that file. With `state`, it keeps the run in that folder, where a later guard with
    the same `run` takes it up. It can be shared between threads.
    """

    def __init__(
        self,
        policy: PolicySource = None,
        *,
        tools: Iterable[Any] = (),
        workspace: PathLike = "",
        attended: bool = True,
        run: str | None = None,
        log: PathLike | None = None,
        state: PathLike | None = None,
        judge: str = "evidence",
    ) -> None:
        self.run = run or uuid.uuid4().hex
        self._policy, self.attended = load_policy(policy), attended
        setup = self.run, load_judge(judge, self._policy), clean(str(workspace))
        file = Path(log) if log else None
        self._keeper = StoredKeeper(*setup, file, Path(state)) if state else Keeper(*setup, file)
        self._missed = ""
        """Why something that it was shown is lost. The next check answers for that."""
        if tools := list(tools):
            self.offer(tools)

    def offer(self, tools: Iterable[Any]) -> None:
        """Tell it of tool definitions, in OpenAI's, Anthropic's or MCP's shape."""
        piece = Piece()
        piece.offer(plain(list(tools)))
        self._take(piece.tools(), lambda _: ())

    def observe(self, *messages: Any) -> None:
        """Tell it of new chat messages: OpenAI's or Anthropic's, or Responses items."""
        piece = Piece()
        for message in (item for given in plain(messages) for item in as_list(given)):
            piece.add(message)
        steps = piece.steps()
        self._take(piece.tools(), lambda _: steps)

    def follow(self, conversation: Any) -> None:
        """Show it the whole run so far, in any format that `scan` reads. It takes what is new."""
        run = formats.parse(conversation)
        if run.incomplete:
            raise LogError(run.incomplete)
        self._take(run.tools, lambda watch: watch.seen.new_in_history(steps_of(run)))

    def check_call(self, tool: str, arguments: Any = None, call_id: str = "") -> Decision:
        """Whether the agent may make this call. `arguments` is a mapping, or its JSON."""
        return self._check(lambda: call_step(plain(tool), plain(arguments), plain(call_id)))

    def check_reply(self, text: str) -> Decision:
        """Whether this draft may go out, given all that the run has done."""
        return self._check(lambda: Step(0, "reply", clean(text)))

    def approve(self, decision: Decision | int) -> None:
        """A person has approved this decision or step. That holds for the rest of the run."""
        step = decision if isinstance(decision, int) else decision.step
        if not (isinstance(decision, int) or decision.findings):
            return  # A pass, or a failure of the guard: nothing that could come up again.
        with self._keeper.held() as watch:
            stop = watch.decider.stops.get(step)
            own = stop and (isinstance(decision, int) or stop.decision.trail == decision.trail)
            if own and (approval := watch.decider.approval(step)):
                self._keeper.send(approval)
        if not own:
            how = " in that way" if stop else ""
            raise UsageError(f"step {step} of this run was not stopped{how}")

    async def aobserve(self, *messages: Any) -> None:
        await asyncio.to_thread(self.observe, *messages)

    async def afollow(self, conversation: Any) -> None:
        await asyncio.to_thread(self.follow, conversation)

    async def acheck_call(self, tool: str, arguments: Any = None, call_id: str = "") -> Decision:
        return await asyncio.to_thread(self.check_call, tool, arguments, call_id)

    async def acheck_reply(self, text: str) -> Decision:
        return await asyncio.to_thread(self.check_reply, text)

    async def aapprove(self, decision: Decision | int) -> None:
        await asyncio.to_thread(self.approve, decision)

    def _take(self, tools: tuple[Tool, ...], new: Callable[[Watch], Iterable[Step]]) -> None:
        try:
            with self._keeper.held() as watch:
                if unknown := watch.new_tools(tools):
                    self._keeper.send(Offer(unknown))
                for step in new(watch):
                    self._keeper.send(Observe(step))
                watch.settle()
        except (BacktrailError, OSError) as error:
            self._missed = f"an earlier step could not be stored: {cause_of(error)}"

    def _check(self, step: Callable[[], Step]) -> Decision:
        decision = None
        try:
            with self._keeper.held():
                if self._missed:
                    self._keeper.send(Fault(self._missed))
                decision = self._keeper.check(step(), self.attended)
            self._missed = ""
        except Exception as error:
            decision = failed(cause_of(error), self._policy, self.attended, decision)
        assert decision is not None
        return decision
