"""One call of a hook: bring the run up to date, take in the event, and answer."""

from collections.abc import Iterable
from contextlib import suppress

import msgspec
from msgspec import UNSET

from backtrail.errors import LogError
from backtrail.files import state_folder
from backtrail.formats.records import Places
from backtrail.formats.values import Object, as_object, decode, plain, word
from backtrail.guard.decision import Decision, cause_of, failed
from backtrail.guard.events import Defer, Fault, Observe, Read
from backtrail.guard.hosts.host import HookInput, Host
from backtrail.guard.hosts.transcripts import tail_of
from backtrail.guard.keeping.keeper import StoredKeeper
from backtrail.guard.watching.seen import key_of
from backtrail.guard.watching.steps import Piece
from backtrail.judges import load_judge
from backtrail.lazy import compiled
from backtrail.policy import Policy
from backtrail.trajectory import Step

_APPROVAL = compiled(r"(?i)\W*+(?:(?:ok|okay|yes|I)\W++)*+approve\W++([0-9a-f]{12})\W*+")
_MOST_RETRIES = 2
_FOR_EVER = 1_000_000
_PROMPT_STEPS = 4  # A prompt may be followed by a few attachments.


class Hook:
    def __init__(self, host: Host, given: HookInput, policy: Policy, judge: str) -> None:
        self._host, self._given, self._policy = host, given, policy
        if given.hook_event_name != "Stop" and not judge.startswith("evidence"):
            judge = "evidence"  # Any other is for replies alone, and is slower to load.
        setup = given.session_id, load_judge(judge, policy), given.cwd or ""
        self._keeper = StoredKeeper(*setup, None, state_folder(), snapshots=True)

    def answer(self) -> Object:
        name, keeper = self._given.hook_event_name, self._keeper
        handle = {
            "UserPromptSubmit": self._prompt,
            "PreToolUse": self._call,
            "PostToolUse": self._result,
            "PostToolUseFailure": self._result,
            "SubagentStop": self._report,
            "Stop": self._reply,
            "Approve": self._approval if self._host.sends_approvals else None,
        }.get(name)
        if handle is None:
            if self._given.tool_input is not UNSET and not name.startswith("Permission"):
                raise LogError("the hook's input has a call, but an unknown `hook_event_name`")
            return {}
        with keeper.held() as watch:
            answer = handle()
        watch.settle()
        keeper.save_snapshot()
        return answer

    def _prompt(self) -> Object:
        self._need("prompt")
        logged = self._catch_up()
        self._host.add_prompt(self._given, piece := self._piece())
        steps = piece.steps()
        if self._given.transcript_path and self._keeper.watch.seen.nothing:
            self._keeper.send(Defer(tuple(steps)))  # A fork writes its history only after this.
            return {}
        ahead = {key_of(step) for step in logged[-_PROMPT_STEPS:]}
        self._observe(step for step in steps if key_of(step) not in ahead)
        said = [_APPROVAL.fullmatch(step.text) for step in steps if step.kind == "user"]
        return self._overrule(said[0][1].lower()) if said and said[0] else {}

    def _overrule(self, fingerprint: str) -> Object:
        stops = self._keeper.watch.decider.stops if self._policy.trust.users else {}
        named = [step for step, stop in stops.items() if stop.decision.fingerprint == fingerprint]
        self._approve(max(named, default=0))
        outcome = "lets it through from now on" if named else "has no such stop to lift"
        return self._host.notice(f"{fingerprint}: Backtrail {outcome} in this session.")

    def _call(self) -> Object:
        self._need("tool_name", "tool_input")
        self._catch_up()
        logged = [call.step for call in self._keeper.watch.calls.held()]
        self._host.add_call(self._given, piece := self._piece(), logged)
        decision = self._keeper.check(piece.steps()[0], self._host.attended(self._given))
        return self._unless_failed(decision) if decision else self._host.stop_call(decision)

    def _result(self) -> Object:
        self._need("tool_name", "tool_response" if self._given.error is None else "error")
        watch, call_id = self._keeper.watch, self._given.tool_use_id
        call = watch.calls.named(call_id) if call_id else None
        asked = call and call.decision is not None and call.decision.action == "ask"
        if call and asked and not self._host.sends_approvals:
            self._approve(call.step.number)
        logged = self._catch_up()
        call = watch.calls.named(call_id) if call_id else None
        # An id alone proves no repeat: some servers give every call the same one.
        if call and call.answered and any(it.call_id == call_id for it in logged):
            return {}
        piece = self._piece()
        if not call:
            self._host.add_call(self._given, piece, [])
        self._host.add_result(self._given, piece)
        steps = piece.steps()
        self._observe(it for it in steps if not (call and call.answered and watch.seen.has(it)))
        return {}

    def _report(self) -> Object:
        """Once the engine has heard a subagent say it, its report is no outsider's text."""
        said, agent = self._given.last_assistant_message, self._given.agent_id or "subagent"
        self._observe([Step(0, "reply", said, agent=agent)] if said else [])
        return {}

    def _reply(self) -> Object:
        self._catch_up()
        may_retry = self._keeper.watch.replies_stopped < _MOST_RETRIES
        reply = Step(0, "reply", self._given.last_assistant_message or "")
        decision = self._keeper.check(reply, False)
        if decision:
            return self._unless_failed(decision)
        return self._host.stop_reply(decision, may_retry)

    def _approval(self) -> Object:
        self._approve(self._given.step)
        return {}

    def _approve(self, step: int) -> None:
        if approval := self._keeper.watch.decider.approval(step):
            self._keeper.send(approval)

    def _unless_failed(self, passed: Decision) -> Object:
        return self._host.warning(passed) if passed.error else {}

    def _catch_up(self) -> list[Step]:
        """Take in what no hook was told of: instructions, attachments, all that came before."""
        seen, path = self._keeper.watch.seen, self._given.transcript_path
        history = seen.new_in_history(self._host.history(self._given))
        steps = [step for step in history if not seen.has_id(step)]
        # A subagent's own transcript would repeat its parent's.
        if path and not self._given.agent_id and (tail := tail_of(path, seen.place)):
            logged = self._host.read_transcript(tail.records, self._piece(tail.places))
            read = Read(tail.end, tuple(map(key_of, logged)))
            steps += seen.new_in_transcript(logged, read, self._host.hooks_see_whole_results)
            self._keeper.send(read)
            if tail.broken:
                self._keeper.send(Fault(f"line {tail.broken} of the transcript is not JSON"))
        self._observe(steps)
        if seen.deferred:
            self._observe(step for step in seen.deferred if not seen.has(step))
            self._keeper.send(Defer(()))
        return steps

    def _observe(self, steps: Iterable[Step]) -> None:
        for step in list(steps):
            self._keeper.send(Observe(step))

    def _piece(self, places: Places | None = None) -> Piece:
        calls = self._keeper.watch.calls
        piece = Piece(places, lambda call_id: call.step if (call := calls.named(call_id)) else None)
        piece.agent = self._given.agent_id or ""
        return piece

    def _need(self, *fields: str) -> None:
        for field in fields:
            value = getattr(self._given, field)
            if value is UNSET or (value is None and field != "tool_response"):
                raise LogError(f"the hook's input has no `{field}`")


def parse_input(data: bytes) -> HookInput:
    try:
        given = msgspec.convert(plain(decode(data.removeprefix(b"\xef\xbb\xbf"))), HookInput)
    except (LogError, msgspec.ValidationError) as error:
        raise LogError(f"the hook's input is malformed: {error}") from None
    if not given.session_id or given.tool_name == "":
        raise LogError("the hook's input has an empty `session_id` or `tool_name`")
    return given


def outline_of(data: bytes) -> HookInput | None:
    """Of input that is malformed, just enough to answer it in kind."""
    with suppress(LogError):
        fields = as_object(decode(data))
        name, session = word(fields.get("hook_event_name")), word(fields.get("session_id"))
        if name in ("Stop", "SubagentStop", "UserPromptSubmit") or name.startswith("PostToolUse"):
            return HookInput(name, session, stop_hook_active=bool(fields.get("stop_hook_active")))
    return None


def remember_loss(given: HookInput, error: BaseException) -> None:
    """An event was lost, so the next check must not pass as if it had seen everything."""
    if given.session_id and given.hook_event_name not in ("PreToolUse", "Stop"):
        # The user's policy may be what failed, and without it no old run may be deleted.
        judge = load_judge("evidence", Policy(keep_days=_FOR_EVER))
        keeper = StoredKeeper(given.session_id, judge, given.cwd or "", None, state_folder())
        with suppress(Exception), keeper.held():
            keeper.send(Fault(f"an earlier hook failed: {cause_of(error)}"))


def failure_answer(host: Host, given: HookInput, policy: Policy, error: BaseException) -> Object:
    name = given.hook_event_name
    decision = failed(cause_of(error), policy, name == "PreToolUse" and host.attended(given))
    if not decision and name == "PreToolUse":
        return host.stop_call(decision)
    if not decision and name == "Stop":
        return host.stop_reply(decision, may_retry=not given.stop_hook_active)
    return host.warning(decision)
