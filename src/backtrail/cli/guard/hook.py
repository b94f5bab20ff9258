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
    from backtrail.guard.hosts.host import HookInput
    from backtrail.policy import Policy

DEADLINE = 120  # Seconds.
_BLOCK = 2
_USAGE = "backtrail guard hook HOST [--policy FILE] [--monitor] [--judge NAME]"


class _Call:
    """One run of the hook. On a failure, it answers with as much as it has come to know."""

    data = b""
    given: "HookInput | None" = None
    policy: "Policy | None" = None

    def __init__(self, arguments: list[str]) -> None:
        self._arguments = arguments
        self._ending = threading.Lock()

    def run(self) -> NoReturn:
        timer = threading.Timer(DEADLINE, self._fail, [TimeoutError(f"it took over {DEADLINE} s")])
        try:
            timer.start()
            self._end(self._answer())
        except BaseException as error:
            self._fail(error)

    def _answer(self) -> dict[str, object]:
        self.data = sys.stdin.buffer.read()

        from msgspec.structs import replace

        from backtrail.guard.hosts import host_named
        from backtrail.guard.hosts.hook import Hook, parse_input
        from backtrail.policy import load_policy

        pairs, names = gnu_getopt(self._arguments, "", ["policy=", "judge=", "monitor"])
        options = dict(pairs)
        if len(names) != 1:
            raise ValueError(f"usage: {_USAGE}")
        host = host_named(names[0])
        try:
            self.policy = load_policy(options.get("--policy"))
        finally:  # The answer to a broken policy depends on the event, and the other way round.
            self.given = parse_input(self.data)
        policy = replace(self.policy, mode="monitor") if "--monitor" in options else self.policy
        return Hook(host, self.given, policy, options.get("--judge", "evidence")).answer()

    def _fail(self, error: BaseException) -> NoReturn:
        complaint = f"Backtrail could not check this step: {ascii(str(error) or repr(error))[1:-1]}"
        passes = "--monitor" in self._arguments
        with suppress(Exception):
            from backtrail.guard.hosts import NAMES, host_named
            from backtrail.guard.hosts.hook import failure_answer, outline_of, remember_loss
            from backtrail.policy import Policy

            policy = Policy(mode="monitor") if passes else self.policy or Policy()
            passes = policy.mode == "monitor" or policy.on_failure == "allow"
            if given := self.given or outline_of(self.data):
                host = host_named(next(name for name in self._arguments if name in NAMES))
                remember_loss(given, error)
                self._end(failure_answer(host, given, policy, error), complaint)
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
