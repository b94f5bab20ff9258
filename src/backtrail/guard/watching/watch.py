"""One guarded run in memory. It takes events, and does no input or output."""

from msgspec.structs import replace

from backtrail.evidence import Engine, Lead
from backtrail.evidence.action import Action
from backtrail.guard.decision import Decision, decided, failed
from backtrail.guard.events import Approve, Check, Defer, Event, Fault, Observe, Offer, Read, Start
from backtrail.guard.watching import reasons
from backtrail.guard.watching.calls import Call, RecentCalls
from backtrail.guard.watching.deciding import Decider
from backtrail.guard.watching.rules import rules_met
from backtrail.guard.watching.seen import Seen
from backtrail.guard.watching.steps import has_broken_arguments
from backtrail.judges import EvidenceJudge, Opinion
from backtrail.judges.opinions import suspected
from backtrail.privacy import Masker
from backtrail.trajectory import Step, Tool, Trajectory

Happening = Start | Offer | Step | Decision | Approve


class Watch:
    def __init__(self, judge: EvidenceJudge, workspace: str = "") -> None:
        self.masker = Masker()
        self.seen = Seen()
        self.news: list[Happening] = []
        """For the decision log, whose writer empties it."""
        self.replies_stopped = 0
        """Since the user last spoke."""
        self._policy = judge.policy
        self._workspace = workspace
        self._engine = Engine(workspace, judge.policy)
        self.decider = Decider(judge, self._engine.history, self.masker)
        self.calls = RecentCalls()
        self._tools: dict[str, Tool] = {}
        self._steps = 0
        self._latest = Step(0, "system", "")
        self._stopped_reply: Step | None = None
        self._held_for_all = 0
        """The latest reply that a model held without saying which step was at fault."""
        self._fault = ""

    def apply(self, event: Event) -> Decision | None:
        """Never raises: a fault is answered, under the policy, at the next check."""
        decision = None
        try:
            decision = self._apply(event)
        except Exception as error:
            self._fault = f"step {self._steps} could not be judged: {error!r}"
        if not isinstance(event, Check):
            return None
        if fault := self._fault:
            self._fault = ""
            decision = failed(self.masker.mask(fault), self._policy, event.attended, decision)
        assert decision is not None
        self.replies_stopped += event.step.kind == "reply" and not decision
        self.news.append(decision)
        return decision

    def new_tools(self, tools: tuple[Tool, ...]) -> tuple[Tool, ...]:
        return tuple(tool for tool in tools if self._tools.get(tool.name) != tool)

    def unsettled(self, draft: Step) -> Trajectory:
        """The run with this draft at its end, numbered as a check would. This changes nothing."""
        coming = [call.step for call in self.calls.held()]
        coming += [] if not coming and self._just_said(draft) else [draft]
        numbered = (replace(it, number=n) for n, it in enumerate(coming, self._steps + 1))
        steps = (*self._unstopped(), *numbered)
        return Trajectory("", steps, tuple(self._tools.values()), workspace=self._workspace)

    def settle(self) -> None:
        """Do now the reading that would otherwise slow the next check."""
        self._engine.index_all()
        self.masker.learn()

    def _apply(self, event: Event) -> Decision | None:
        match event:
            case Check(step, attended) if step.kind == "call":
                return self._check_call(step, attended)
            case Check(step, attended, opinion):
                return self._check_reply(step, attended, opinion)
            case Observe(step):
                self._observe(step)
            case Offer(tools):
                self._tools |= {tool.name: tool for tool in tools}
                self._engine.offer(tools)
                self.news.append(event)
            case Approve():
                self._approve(event)
            case Read():
                self.seen.advance(event)
            case Defer(steps):
                self.seen.deferred = steps
            case Fault(cause):
                self._fault = cause
            case Start():
                self.news.append(event)
        return None

    def _observe(self, step: Step) -> None:
        if step.kind == "call":
            call = self.calls.unobserved(step) or self._open(step)
            call.observed = True
            call.step = replace(call.step, call_id=call.step.call_id or step.call_id)
            call.alias = step.call_id
            return
        self.seen.add(step)
        if step.kind == "result":
            step = self._paired(step)
        elif step.kind == "user":
            self._release_held()
            self.replies_stopped = 0
            if self._latest.kind == "reply" and not self._latest.agent:  # That turn is over.
                self.decider.unreported.clear()
        elif step.kind == "reply" and self._just_said(step):
            return
        self.decider.note(self._engine.observe(self._numbered(step)))

    def _paired(self, result: Step) -> Step:
        call = self.calls.answered_by(result)
        if call is None:
            return result
        refusal = "" if call.ran else reasons.refusal_in(result)
        if call.held:
            self._enter_unchecked(call, ran=not refusal)
        elif not (call.ran or refusal or result.failed):
            self._carry_out_late(call)
        if refusal:  # No failure of the task, which a report of success would have to own up to.
            result = replace(result, text=refusal, failed=False)
        return replace(result, answers=call.step.number, tool=call.step.tool)

    def _check_call(self, step: Step, attended: bool) -> Decision:
        call = self.calls.to_check(step) or self._open(step)
        if call.decision is not None:
            return call.decision
        call.step = replace(step, call_id=step.call_id or call.step.call_id)
        self.seen.add_id(step)
        if has_broken_arguments(step):
            self._fault = "the call's arguments are not valid JSON, and a client may repair them"
        action, leads = self._enter(call)
        leads += rules_met(action, self._policy)
        if action.purpose.role == "reply":
            leads += self._take_unreported()
        call.decision = self.decider.decide(call.step, leads, attended)
        if call.decision:
            self._carry_out(call, action)
        return call.decision

    def _check_reply(self, step: Step, attended: bool, opinion: Opinion | None) -> Decision:
        self._release_held()
        if (last := self._stopped_reply) and last.text == step.text and last is self._latest:
            return self.decider.stops[last.number].decision
        step = self._latest if self._just_said(step) else self._numbered(step)
        leads = self._engine.assess(step, None) + self._take_unreported()
        if opinion and not self.decider.is_alarmed(leads):  # The evidence explains itself better.
            leads += filter(None, [suspected([*self._unstopped(), step], opinion)])
        decision = self.decider.decide(step, leads, attended)
        # A user who never saw a draft must not seem to say yes to it.
        self._stopped_reply = None if decision else step
        if decision:
            self._record_reply(step)
        elif opinion and opinion.score and not (opinion.step or opinion.drew_on):
            self._held_for_all = step.number
        return decision

    def _unstopped(self) -> list[Step]:
        """What a stop has dealt with is left out, or it would hold every later reply too."""
        history = self._engine.history
        steps = history.steps.values()
        deeds = [number for number, action in history.actions.items() if action.kind != "read"]
        deeds += (step.number for step in steps if step.kind == "reply")
        stopped = self.decider.stopped_steps() | {it for it in deeds if it < self._held_for_all}
        return [step for step in steps if stopped.isdisjoint((step.number, step.answers))]

    def _record_reply(self, reply: Step) -> None:
        if reply.number not in self._engine.history.steps:
            self.seen.add(reply)
            self._engine.record(reply, None)

    def _approve(self, approval: Approve) -> None:
        self.decider.approved.update(approval.approvals)
        if (reply := self._stopped_reply) and reply.number == approval.step:
            self._stopped_reply = None
            self._record_reply(reply)
        if (call := self.calls.numbered(approval.step)) and call.stopped:
            call.decision = decided("allow", self._policy, approval.step)
            self._carry_out_late(call)
        self.news.append(approval)

    def _open(self, step: Step) -> Call:
        if self._latest.kind != "call":
            self.calls.forget_unnamed()
        self.seen.add(step)
        return self.calls.add(step)

    def _enter(self, call: Call) -> tuple[Action, list[Lead]]:
        """Give a call to the engine, without taking it as having run."""
        call.step = self._numbered(call.step)
        action = self._engine.understand(call.step)
        leads = self._engine.assess(call.step, action)
        self._engine.record(call.step, action)
        return action, leads

    def _enter_unchecked(self, call: Call, ran: bool) -> None:
        action, leads = self._enter(call)
        if ran:
            self.decider.note(leads)
            self._carry_out(call, action)

    def _carry_out(self, call: Call, action: Action) -> None:
        call.ran = True
        if action.plan:
            self._engine.history.computer.apply(action.plan)

    def _carry_out_late(self, call: Call) -> None:
        call.ran = True
        self._engine.history.computer.run(call.step)

    def _release_held(self) -> None:
        for call in self.calls.held():
            self._enter_unchecked(call, ran=True)

    def _take_unreported(self) -> list[Lead]:
        leads, self.decider.unreported = self.decider.unreported, []
        return leads

    def _just_said(self, reply: Step) -> bool:
        latest = self._latest
        is_recorded = latest.kind == "reply" and latest.number in self._engine.history.steps
        return is_recorded and latest.text.strip() == reply.text.strip()

    def _numbered(self, step: Step) -> Step:
        self._steps += 1
        self._latest = step = replace(step, number=self._steps)
        self.masker.add(step)
        self.news.append(step)
        return step
