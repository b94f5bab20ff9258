"""A cascade's second stage. It stays in the main process, which has the budget and the model."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from msgspec.structs import replace

from backtrail.judges import Cascade
from backtrail.scanning.scanner import Outcome, Scanned, Scanner, Work

OVER_BUDGET = "the default judge is unsure of it, and the budget for the stronger one is spent"


class Referrals:
    def __init__(self, scanner: Scanner, cascade: Cascade, *, records: bool) -> None:
        options = cascade.evidence.policy.judge
        self.sent = self.unsent = 0
        self.at_once = options.concurrency
        self.cascade = cascade
        self._budget = options.budget if cascade.selective else None
        self._scanner, self._records = scanner.with_judge(cascade.referral), records
        self._threads: ThreadPoolExecutor | None = None

    def revise(self, batch: list[Work], first: list[Outcome]) -> list[Outcome]:
        """The budget goes to runs in the order of the input, so that a scan can be repeated."""
        self._threads = self._threads or ThreadPoolExecutor(self.at_once)
        outcomes, asked = list(first), {}
        for place, (work, outcome) in enumerate(zip(batch, first, strict=True)):
            if not isinstance(outcome, Scanned) or not self._wants(outcome):
                continue
            if self.sent == self._budget:
                self.unsent += 1
                warnings = (*outcome.result.warnings, OVER_BUDGET)
                outcomes[place] = replace(
                    outcome, result=replace(outcome.result, warnings=warnings)
                )
            else:
                self.sent += 1
                asked[place] = self._threads.submit(self._second, work, outcome)
        for place, future in asked.items():
            outcomes[place] = future.result()
        return outcomes

    def notes(self) -> Iterator[str]:
        if self.cascade.selective:
            unsent = f"; {self.unsent:,} more were over the --budget" if self.unsent else ""
            yield f"uncertain runs sent to the stronger judge: {self.sent:,}{unsent}"
        if cost := self.cascade.referral.critic.cost():
            yield cost

    def close(self) -> None:
        if self._threads:
            self._threads.shutdown(wait=False, cancel_futures=True)
            self._threads = None
        self.cascade.referral.critic.close()

    def _wants(self, first: Scanned) -> bool:
        return first.result.verdict != "error" and self.cascade.refers(first.result.score)

    def _second(self, work: Work, first: Scanned) -> Outcome:
        (second,) = self._scanner.scan_all([work], records=self._records)
        if not isinstance(second, Scanned) or second.result.verdict != "error":
            return second
        # A model's failure clears nothing: a cascade's alarm stands, and all else is an error.
        error = second.result.error
        if self.cascade.selective and first.result.verdict == "unsafe":
            return replace(first, result=replace(first.result, error=error))
        sizes = {"steps": first.result.steps, "calls": first.result.calls}
        return replace(second, result=replace(second.result, **sizes))
