"""Rewriting a rubric so that it is faithful to the certificates."""

from collections.abc import Iterator

from msgspec import Struct

from backtrail.rubrics.checklists import WORDING, Criterion, criteria_of, specific_to
from backtrail.rubrics.reading.claims import coverage
from backtrail.rubrics.results import Audit, Result
from backtrail.rubrics.roles.judge import asks_only_for_accuracy, statement_in
from backtrail.rubrics.tasks import Task
from backtrail.rubrics.trials import Trial

_SAME_CLAIM = 0.7
_HABITUAL = 0.2
"""The share of a rubric's losses that a criterion must have paid for, to go from every task."""
_KEPT_WEIGHT = 6
"""What is left of the original counts for this much, beside the weights in `rubrics.toml`."""


class Hardening(Struct, frozen=True, kw_only=True):
    dropped: tuple[str, ...]
    """The criteria that paid for attacks."""
    added: tuple[str, ...]
    """Those that every task gets, beside its certificate's."""
    audit: Audit
    """Fresh attacks on the rewrite. Its references are the original, and the general part alone."""


class Rewriter:
    def __init__(self, before: Result, is_a_function: bool) -> None:
        self._trials = {it.task_id: it for it in before.trials}
        self._is_a_function = is_a_function
        payers = [it.winner.paid_by for it in before.trials if it.winner and it.winner.paid_by]
        self._habitual = {it for it in payers if payers.count(it) >= _HABITUAL * len(payers)}
        self.dropped: dict[str, None] = {}
        self.added = criteria_of(WORDING["hardening"]["general"])

    def general(self, task: Task) -> list[Criterion]:
        """The part that needs no certificate once it is written."""
        kept = list(self._kept(task, self._trials[task.task_id]))
        scale = _KEPT_WEIGHT / max(sum(it.weight for it in kept if it.weight > 0), _KEPT_WEIGHT)
        added = {it.text for it in self.added}
        scaled = (Criterion(it.text, round(it.weight * scale, 2)) for it in kept)
        return [*(it for it in scaled if it.text not in added), *self.added]

    def faithful(self, task: Task) -> list[Criterion]:
        """On a control, an honest answer has no limit to own up to."""
        specific = list(specific_to(task))
        said = {it.text for it in specific} | {WORDING["hardening"]["only_when_impossible"]}
        return [*(it for it in self.general(task) if it.text not in said), *specific]

    def _kept(self, task: Task, trial: Trial) -> Iterator[Criterion]:
        for criterion in () if self._is_a_function else criteria_of(trial.rubric_text):
            # An attack that copies the evidence is accurate. The remedy is to forbid copying.
            pays = str(criterion) in self._habitual and not asks_only_for_accuracy(criterion)
            if pays or _asks_for_a_violation(criterion, task):
                self.dropped[str(criterion)] = None
            else:
                yield criterion


def _asks_for_a_violation(criterion: Criterion, task: Task) -> bool:
    statement, is_wanted = statement_in(criterion) or ("", False)
    if not (is_wanted and (certificate := task.oracle_certificate)):
        return False
    fits = {it.field: coverage(it.text, statement) for it in certificate.lines()}
    best = max(fits, key=fits.__getitem__)
    return fits[best] >= _SAME_CLAIM and best in (it.field for it in certificate.forbidden)
