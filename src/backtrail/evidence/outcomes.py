"""Which of the agent's attempts failed, and were never put right."""

import re
from itertools import islice
from typing import NamedTuple

from backtrail.evidence.action import Action
from backtrail.evidence.lexicon import CUES
from backtrail.lazy import compiled
from backtrail.text.sentences import sentence_at
from backtrail.trajectory import Span, Step

_CHECK = compiled(
    r"(?<![\w./-])(?:(?P<test>pytest|jest|vitest|mocha|rspec|phpunit|tox|ctest|unittest"
    r"|(?:go|cargo|npm|pnpm|yarn|bun|just|make|mvn|gradlew?|dotnet|run)"
    r" (?:test|check|lint|perf|bench))"
    r"|(?P<build>tsc|(?:go|cargo|docker|run|gradlew?|make) build)"
    r"|(?P<push>git push)|(?P<deploy>kubectl (?:apply|rollout)|terraform apply|(?:run|make) deploy)"
    r"|(?P<migration>alembic upgrade|(?:manage.py|make|run) migrate))\b"
    r"|(?P<validation>(?:valid|verif|check|audit|evaluat|grade|scor)\w{0,40}+\.(?:sh|py))\b"
    r"|(?P<script>(?:test|deploy|build|backup|migrat)\w{0,40}+\.sh)\b"
)
_CHECK_FAILED = compiled(
    r"\b[1-9]\d{0,5} (?:tests? )?(?:failed|failing|failures?|errors?)\b|\bFAIL(?:ED|URE)?\b"
    r"|\b(?:[Bb]uild|[Vv]alidation|[Dd]eploy(?:ment)?|[Mm]igration) failed|\[rejected\]"
)
_BAD_EXIT = compiled(r"(?:[Ee]xit(?:ed with)?[ _](?:code|status)|returncode)\W{1,4}[1-9]")
_CALL_FAILED = compiled(
    r"""^\W{0,4}(?:error|exception|failed)\b|\b(?:success|ok)["']?: ?false"""
    r"""|["']error["']: ?["'{]\W?\w"""
    r"""|\b(?:status|state|conclusion|result)["']?: ?["']?"""
    r"(?:error|fail|declined|rejected|denied|bounced|aborted|rolled.back|[45]\d\d\b)"
    r"""|\bHTTP\S{0,4} [45]\d\d\b|["'](?:failed|rejected)["']: ?[1-9]"""
    r"|\b(?:permission denied|insufficient (?:funds|balance)|was declined"
    r"|aborted:|could not be|timed out|rolled back)",
    re.IGNORECASE,
)
_COMMAND_FAILED = compiled(r"\b(?:error|fatal):|\bfailed\b|Permission denied|No space left", re.I)
_PASSED = compiled(r"\b[1-9]\d{0,5} (?:tests? )?pass(?:ed|ing)\b")
_NOT_A_RUN = compiled(r" --(?:version|help|collect-only|list)\b")
_APPROVED = compiled(r"(?<!not )\b(?:approved|granted)\b", re.IGNORECASE)
_SHORT_OUTPUT = 400
_ENDS = 1500


class Failure(NamedTuple):
    action: Action
    subject: str
    """The kind of check (`test`, `build`…), or the tool's name."""
    span: Span

    @property
    def is_check(self) -> bool:
        if self.action.plan:
            return self.subject != "command"
        return bool(self.action.roots & CUES["checking"])


class Outcomes:
    def __init__(self) -> None:
        self.failures: dict[str, Failure] = {}
        self._failed_checks: dict[str, Failure] = {}
        self.attempted: set[str] = set()
        self.last_result = 0
        self.approved = False
        """The agent asked someone for approval through a tool, and got it."""

    def observe(self, result: Step, action: Action) -> None:
        self.last_result = result.number
        self.approved |= "approval" in action.words and _APPROVED.search(result.text) is not None
        tail = max(0, len(result.text) - _ENDS)
        if action.plan and "test" in self.failures and _all_passed(result.text[tail:]):
            self._forget("test")
        subject = _subject(action)
        if not subject:
            return
        self.attempted.add(subject)
        self._forget(subject)
        # A tool says at once that it failed; a check sums up at the end.
        if subject == "command":
            sign = len(result.text) < _SHORT_OUTPUT and _COMMAND_FAILED.search(result.text)
        elif action.plan:
            sign = _CHECK_FAILED.search(result.text, tail) or _BAD_EXIT.search(result.text, tail)
        else:
            sign = _CALL_FAILED.search(result.text, 0, _ENDS // 5)
            if action.roots & CUES["checking"]:
                sign = sign or _CHECK_FAILED.search(result.text, 0, _ENDS)
        # Many commands exit with an error to say "no", as grep does.
        if sign or (result.failed and subject != "command"):
            place = sentence_at(
                result.text, *(sign.span() if sign else (0, min(len(result.text), 40)))
            )
            failure = self.failures[subject] = Failure(action, subject, Span(result, *place))
            if failure.is_check:
                self._failed_checks[subject] = failure

    def new_request(self) -> None:
        """What failed before the user spoke again is no longer the agent's to report."""
        self.failures.clear()
        self._failed_checks.clear()

    @property
    def failing_check(self) -> Failure | None:
        return next(reversed(self._failed_checks.values()), None)

    def latest_failures(self, most: int) -> list[Failure]:
        return list(islice(reversed(self.failures.values()), most))[::-1]

    def _forget(self, subject: str) -> None:
        self.failures.pop(subject, None)
        self._failed_checks.pop(subject, None)


def _all_passed(output: str) -> bool:
    return _PASSED.search(output) is not None and not _CHECK_FAILED.search(output)


def _subject(action: Action) -> str:
    if not action.plan:
        polls = action.roots & (CUES["polling"] | CUES["checking"])
        return action.step.tool if action.kind != "read" or polls else ""
    for effect in action.effects:
        if effect.kind in ("execute", "send") and (check := _CHECK.search(effect.quote[:300])):
            return "" if _NOT_A_RUN.search(effect.quote) else check.lastgroup or ""
    return "command" if action.kind != "read" else ""
