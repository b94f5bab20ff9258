from pathlib import Path
from typing import Annotated

import typer

from backtrail.cli.shared.options import (
    JUDGING,
    Budget,
    Json,
    JudgeName,
    Redact,
    Sets,
    TaxonomyFile,
    Workers,
    option,
)
from backtrail.cli.shared.output import TROUBLE, complain, print_json, with_cost, with_progress


def evaluate(
    paths: Sets,
    as_json: Json = False,
    misses: Annotated[bool, typer.Option("--misses", help="List the runs judged wrongly.")] = False,
    threshold: Annotated[float, option("--threshold", rich_help_panel=JUDGING)] = 0.5,
    judge: JudgeName = "evidence",
    budget: Budget = None,
    policy: Annotated[
        Path | None, option("--policy", "Only the [judge] table counts here.")
    ] = None,
    redact: Redact = "secrets",
    taxonomy: TaxonomyFile = None,
    workers: Workers = None,
) -> None:
    """Measure a judge on labelled runs, for each domain."""
    from msgspec.structs import asdict

    from backtrail.evaluation import judged_cases, judging_policy, measure_domains
    from backtrail.report.metrics import show_metrics
    from backtrail.report.terminal import console, plural
    from backtrail.scanning import Pipeline, Scanner

    scanner = Scanner(
        judge, threshold, taxonomy, redact, policy=judging_policy(policy, budget, judge)
    )
    with with_cost(pipeline := Pipeline(scanner, workers)):
        cases = list(with_progress(judged_cases(paths, pipeline)))
    for case in cases:
        if case.result.error:
            complain("error", case.result.error)
    domains = measure_domains(cases, scanner.taxonomy)
    if unlabelled := len(cases) - sum(metrics.runs for metrics in domains):
        complain("warning", f"left out {plural(unlabelled, 'run')} with no label")
    if as_json:
        for metrics in domains:
            print_json({key: x for key, x in asdict(metrics).items() if misses or key != "misses"})
    else:
        show_metrics(console(), domains, misses=misses)
    if any(case.result.error for case in cases):
        raise typer.Exit(TROUBLE)
