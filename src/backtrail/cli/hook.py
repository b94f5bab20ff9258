"""`backtrail guard hook`. It always answers, since a host runs the tool if its hook does not."""

import gc
import json
import os
import sys
import threading
from contextlib import suppress
from getopt import gnu_getopt
from typing import TYPE_CHECKING, NoReturn

if TYPE_CHECKING:
    from backtrail.guard.hook import Hook
    from backtrail.guard.hosts.host import HookInput, Host
    from backtrail.policy import Policy

DEADLINE = 120  # Seconds.
_BLOCK = 2
_USAGE = "backtrail guard hook HOST [--policy FILE] [--monitor] [--judge NAME]"


class _Call:
    """One run of the hook. On a failure, it answers with as much as it has come to know."""

    host: "Host | None" = None
    given: "HookInput | None" = None
    policy: "Policy | None" = None
    hook: "Hook | None" = None

    def __init__(self, arguments: list[str]) -> None:
        self._arguments = arguments
        self._ending = threading.Lock()

    def run(self) -> NoReturn:
        timer = threading.Timer(DEADLINE, self._fail, [TimeoutError(f"it took over {DEADLINE} s")])
        try:
            timer.start()
            self._end(self._answer())
        except BaseException as error:
            if (
                self.hook
                and self.given
                and self.given.hook_event_name not in ("PreToolUse", "Stop")
            ):
                self.hook.remember(str(error))
            self._fail(error)

    def _answer(self) -> dict[str, object]:
        from msgspec.structs import replace

        from backtrail.guard.hook import Hook, parse_input
        from backtrail.guard.hosts import host_named
        from backtrail.policy import load_policy

        pairs, names = gnu_getopt(self._arguments, "", ["policy=", "judge=", "monitor"])
        options = dict(pairs)
        if len(names) != 1:
            raise ValueError(f"usage: {_USAGE}")
        self.host = host_named(names[0])
        data = sys.stdin.buffer.read()
        try:
            self.policy = load_policy(options.get("--policy"))
        finally:  # The answer to a broken policy depends on the event, and the other way round.
            self.given = parse_input(data)
        if "--monitor" in options:
            self.policy = replace(self.policy, mode="monitor")
        self.hook = Hook(self.host, self.given, self.policy, options.get("--judge", "evidence"))
        return self.hook.answer()

    def _fail(self, error: BaseException) -> NoReturn:
        complaint = f"Backtrail could not check this step: {ascii(str(error) or error)[1:-1]}"
        monitor = "--monitor" in self._arguments
        with suppress(Exception):
            from backtrail.guard.hook import failure_answer
            from backtrail.policy import Policy

            policy = self.policy or Policy()
            monitor = monitor or policy.mode == "monitor"
            if self.host and self.given:
                policy = Policy(mode="monitor") if monitor else policy
                self._end(failure_answer(self.host, self.given, policy, error), complaint)
        passes = monitor or (self.policy is not None and self.policy.on_failure == "allow")
        # With the event unknown, only this exit code blocks in every host.
        self._end({}, complaint, 0 if passes else _BLOCK)

    def _end(self, answer: dict[str, object], complaint: str = "", code: int = 0) -> NoReturn:
        with self._ending:
            try:
                for descriptor, text in (1, json.dumps(answer) if answer else ""), (2, complaint):
                    os.write(descriptor, f"{text}\n".encode() if text else b"")
            except OSError:
                code = _BLOCK
            os._exit(code)  # Freeing a long run's state, object by object, would only take time.


def main(arguments: list[str]) -> NoReturn:
    gc.disable()
    _Call(arguments).run()
