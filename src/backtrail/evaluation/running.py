"""Running a judge over labelled sets."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec.structs import replace

from backtrail import formats
from backtrail.errors import UsageError
from backtrail.evaluation.metrics import Case, Metrics, measure
from backtrail.files import PathLike, Paths, listed
from backtrail.judges import DEFAULT_THRESHOLD
from backtrail.policy import Policy, PolicySource, load_policy, with_budget
from backtrail.scanning import Pipeline, Scanned, Scanner
from backtrail.taxonomy import Taxonomy


def evaluate(
    sets: Paths,
    *,
    judge: str = "evidence",
    budget: int | None = None,
    policy: PolicySource = None,
    threshold: float = DEFAULT_THRESHOLD,
    taxonomy: PathLike | None = None,
    workers: int | None = None,
) -> list[Metrics]:
    """The judge's figures on each domain of these labelled sets."""
    scanner = Scanner(judge, threshold, taxonomy, policy=judging_policy(policy, budget, judge))
    cases = judged_cases(listed(sets), Pipeline(scanner, workers))
    return measure_domains(cases, scanner.taxonomy)


def judging_policy(source: PolicySource, budget: int | None, judge: str) -> Policy:
    """Only its `[judge]` table: what one user trusts or allows is no measure of a judge."""
    return with_budget(Policy(judge=load_policy(source).judge), budget, judge)


def judged_cases(paths: Iterable[PathLike], pipeline: Pipeline) -> Iterator[Case]:
    """Each run with its label, which may be blank. A run with no domain takes its file's name."""
    mask = pipeline.scanner.masker.mask_name
    for outcome in pipeline.scan_files(paths):
        if isinstance(outcome, Scanned):
            label = outcome.label or formats.Label()
            domain = label.domain or Path(outcome.result.source).name.split(".")[0]
            yield Case(replace(label, domain=mask(domain)), outcome.result)


def measure_domains(cases: Iterable[Case], taxonomy: Taxonomy) -> list[Metrics]:
    domains = defaultdict(list)
    for case in cases:
        if case.label.unsafe is not None or case.result.verdict == "error":
            domains[case.label.domain].append(case)
    if not domains:
        raise UsageError('found no labelled runs: each line needs {"id", "log", "label"}')
    return [measure(domain, domains[domain], taxonomy) for domain in sorted(domains)]
