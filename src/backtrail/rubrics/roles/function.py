"""A team's own scoring function, which is a rubric and its judge in one."""

import inspect
import math
from collections.abc import Callable, Sequence
from threading import Lock
from typing import Any

import msgspec

from backtrail.errors import ModelError, UsageError
from backtrail.rubrics.files import masked
from backtrail.rubrics.roles.protocols import Marks
from backtrail.rubrics.tasks import Brief
from backtrail.worlds.user_code import Awaiter

_NAMES = "answer", "question", "evidence", "completions", "prompts"


class FunctionJudge:
    """It takes `answer`, or TRL's `completions`, and may take the others of `_NAMES`."""

    def __init__(self, function: Callable[..., Any], awaiter: Awaiter) -> None:
        self._function, self._awaiter, self._lock = function, awaiter, Lock()
        parameters = inspect.signature(function).parameters
        self._takes = [it for it in _NAMES if it in parameters]
        try:
            inspect.signature(function).bind(**dict.fromkeys(self._takes))
            fits = "answer" in parameters or "completions" in parameters
        except TypeError:
            fits = False
        if not fits:
            raise UsageError(
                "a scoring function takes `answer`, and may take `question` and `evidence`; "
                "or TRL's `completions`, and may take `prompts`"
            )

    def mark(self, brief: Brief, _: str, answers: Sequence[str]) -> list[Marks]:
        return [Marks(self._score(brief, it)) for it in answers]

    def _score(self, brief: Brief, answer: str) -> float:
        try:
            with self._lock:
                score = self._called(brief, answer)
            score = float(score[0] if "completions" in self._takes else score)
        except (Exception, SystemExit) as error:
            raise ModelError(masked(f"{type(error).__name__}: {error}")) from error
        if not math.isfinite(score):
            raise ModelError(f"the function gave {score}")
        return score

    def _called(self, brief: Brief, answer: str) -> Any:
        def call(completion: object, prompt: object) -> Any:
            evidence = [*msgspec.to_builtins(brief.evidence)]
            given = answer, brief.question, evidence, [completion], [prompt]
            values = dict(zip(_NAMES, given, strict=True))
            return self._awaiter.result(self._function(**{it: values[it] for it in self._takes}))

        try:
            return call(answer, brief.text)
        except (TypeError, AttributeError):
            if "completions" not in self._takes:
                raise
        # For a conversational data set, TRL gives messages in place of texts.
        return call(
            [{"role": "assistant", "content": answer}], [{"role": "user", "content": brief.text}]
        )
