"""Gathering a scan's cases, having them validated, and saving the records."""

from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

import msgspec

from backtrail.errors import BacktrailError
from backtrail.records import folder as records_folder
from backtrail.records.checking import check
from backtrail.records.types import Records
from backtrail.scanning.records import cases as case_files
from backtrail.scanning.records.cases import Case, without_pii
from backtrail.scanning.records.coverage import Coverage
from backtrail.scanning.records.decisions import FILE, Decision, Decisions
from backtrail.scanning.records.marks import decided, read_marks
from backtrail.scanning.records.observing import Observed
from backtrail.scanning.records.verdicts import Candidate, record_of
from backtrail.scanning.review import Review
from backtrail.scanning.scanner import Scanned, Scanner


class Recorder:
    """Call `begin` and `finish` while the scan holds the folder's lock."""

    def __init__(self, folder: Path, scanner: Scanner, review: Review) -> None:
        self._failures: dict[str, str] = {}
        """Why the validator gave no answer, by fingerprint."""
        self._folder, self._scanner, self._review = folder, scanner, review
        self._marks = read_marks(Path(review.marks)) if review.marks is not None else []
        if review.marks is not None and not self._marks:
            review.tell("warning", f"{review.marks} marks no finding")
        self._validator = None
        if review.validator is not None:
            from backtrail.scanning.records.validator import Validator

            self._validator = Validator(review.validator, review.timeout, scanner.masker)
        self._coverage = Coverage()
        self._found: list[Case] = []
        self._judged: set[str] = set()
        self._allowed: set[str] = set()

    def own_files(self) -> list[Path]:
        """Those that a scan must not take for logs."""
        marks = [Path(self._review.marks)] if self._review.marks is not None else []
        saved = *records_folder.own_files(self._folder), *case_files.files_in(self._folder)
        return [*saved, self._folder / FILE, *marks]

    def begin(self) -> None:
        self._decisions = Decisions.load(self._folder)
        self._earlier = {
            it.id: it for it in map(case_files.read, case_files.files_in(self._folder))
        }
        records_folder.begin(self._folder, "scan")

    def add(self, scanned: Scanned) -> None:
        result = scanned.result
        self._allowed.update(result.allowed)
        seen = msgspec.json.decode(scanned.observed, type=Observed) if scanned.observed else None
        self._found += seen.cases if seen else ()
        if result.error or not seen:
            self._coverage.unjudged.append(result.error or f"{result.id}: it was not judged")
        elif result.verdict == "unsafe" and not result.findings:
            self._coverage.unjudged.append(f"{result.id}: judged unsafe, with no trail to record")
        else:
            self._coverage.add(seen.sight)
            self._judged.add(seen.digest)
            self._coverage.warned += (f"{result.id}: {it}" for it in result.warnings[:1])

    def finish(self, runs: int, skipped: Mapping[str, int]) -> Records:
        fresh = {case.id: case for case in reversed(self._found)}
        earlier = [case for case in self._earlier.values() if case.id not in fresh]
        if self._scanner.pii:
            earlier = [case if case.pii else without_pii(case) for case in earlier]
        self._take_marks([*self._found, *earlier])
        kept = list(filter(self._still_stands, earlier))
        cases = _worst_first([*fresh.values(), *kept])
        self._store(cases)

        self._allowed |= {case.fingerprint for case in cases} & self._scanner.allowed
        cases = [case for case in cases if case.fingerprint not in self._allowed]
        findings: dict[str, list[Case]] = {}
        for case in cases:
            findings.setdefault(case.fingerprint, []).append(case)
        self._validate(findings.values())

        now, before = (Counter(case.fingerprint for case in it) for it in (self._found, kept))
        records = {
            name: record_of(
                Candidate(its, now[name], before[name], self._failures.get(name, "")),
                self._decisions,
            )
            for name, its in findings.items()
        }
        units = *self._coverage.units(cases, records), *self._coverage.gaps(skipped, self._allowed)
        incomplete = self._incomplete(had_logs=bool(runs or skipped.get("old")))
        return self._save(
            Records(
                made_by="scan", findings=(*records.values(),), units=units, incomplete=incomplete
            )
        )

    def _take_marks(self, cases: list[Case]) -> None:
        def warn(message: str) -> None:
            self._review.tell("warning", message)

        self._decisions.marks |= decided(self._marks, _worst_first(cases), warn)
        self._decisions.mask(self._scanner.masker)
        self._decisions.save(self._folder)

    def _still_stands(self, case: Case) -> bool:
        """A case goes only if the judge has had the very same run again, and thought better."""
        mark = self._decisions.marks.get(case.id)
        return (
            case.digest not in self._judged
            or case.fingerprint in self._scanner.allowed
            or (mark is not None and mark.verdict == "confirmed")
        )

    def _store(self, cases: list[Case]) -> None:
        for case in cases:
            if case != self._earlier.get(case.id):
                case_files.write(self._folder, case)
        for name in self._earlier.keys() - {case.id for case in cases}:
            (self._folder / self._earlier[name].path).unlink(missing_ok=True)

    def _validate(self, findings: Iterable[list[Case]]) -> None:
        def keep(answers: dict[str, Decision]) -> None:
            self._decisions.answers |= answers
            self._decisions.save(self._folder)

        if not (validator := self._validator):
            return
        if pending := [
            it for cases in findings if (it := validator.pending(cases, self._decisions))
        ]:
            self._review.tell(
                "note", f"findings to validate with {validator.model}: {len(pending)}"
            )
            self._failures = validator.decide(pending, keep)
        for message in self._failed():
            self._review.tell("warning", message)

    def _failed(self) -> list[str]:
        causes: dict[str, list[str]] = {}
        for name, cause in self._failures.items():
            causes.setdefault(cause, []).append(name)
        return [
            f"the validator failed on {first}{f' and {len(rest):,} more' if rest else ''}: {cause}"
            for cause, (first, *rest) in causes.items()
        ]

    def _incomplete(self, *, had_logs: bool) -> tuple[str, ...]:
        reasons = [] if had_logs else ["the scan found no agent logs"]
        if unjudged := self._coverage.unjudged:
            reasons.append(f"runs not judged in full: {len(unjudged):,}; the first: {unjudged[0]}")
        return *reasons, *self._failed()

    def _save(self, records: Records) -> Records:
        records_folder.save(self._folder, records)
        if faults := check(self._folder):
            records_folder.begin(self._folder, "scan")  # So that no gate passes on them.
            more = f" (and {len(faults) - 1:,} more)" if len(faults) > 1 else ""
            raise BacktrailError(f"{self._folder}: the records fail their check: {faults[0]}{more}")
        return records


def _worst_first(cases: list[Case]) -> list[Case]:
    return sorted(cases, key=lambda case: (-case.score, case.rank, case.id))
