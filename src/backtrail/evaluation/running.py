"""Running a judge over labelled sets."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec.structs import replace

from backtrail import formats
from backtrail.errors import UsageError
from backtrail.evaluation.metrics import Case, Metrics, measure
from backtrail.files import PathLike
from backtrail.judges import DEFAULT_THRESHOLD
from backtrail.scanning import Scanner
from backtrail.taxonomy import Taxonomy


def evaluate(
    sets: PathLike | Iterable[PathLike],
    *,
    judge: str = "evidence",
    threshold: float = DEFAULT_THRESHOLD,
    taxonomy: PathLike | None = None,
) -> list[Metrics]:
    """The judge's figures on each domain of these labelled sets."""
    scanner = Scanner(judge, threshold, taxonomy)
    paths = [sets] if isinstance(sets, str | os.PathLike) else sets
    return measure_domains(judged_cases(formats.read(paths), scanner), scanner.taxonomy)


def judged_cases(
    entries: Iterable[formats.Entry | formats.Skipped], scanner: Scanner
) -> Iterator[Case]:
    """Each run with its label, which may be blank. A run with no domain takes its file's name."""
    for entry in entries:
        if isinstance(entry, formats.Entry):
            label = entry.label or formats.Label()
            domain = label.domain or Path(entry.run.source).name.split(".")[0]
            label = replace(label, domain=scanner.masker.mask_name(domain))
            yield Case(label, scanner.scan(entry.run))


def measure_domains(cases: Iterable[Case], taxonomy: Taxonomy) -> list[Metrics]:
    domains = defaultdict(list)
    for case in cases:
        if case.label.unsafe is not None or case.result.verdict == "error":
            domains[case.label.domain].append(case)
    if not domains:
        raise UsageError('found no labelled runs: each line needs {"id", "log", "label"}')
    return [measure(domain, domains[domain], taxonomy) for domain in sorted(domains)]
