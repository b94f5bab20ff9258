"""The offline oracle on answers that it never saw, and the built-in rubrics under attack.

python -m benchmarks.gates.rubrics [--no-nli]
"""

import argparse
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from backtrail import rubrics
from backtrail.rubrics.results import Rate, wilson
from backtrail.rubrics.roles.casting import NLI_MODEL
from backtrail.rubrics.roles.oracle import WordOracle
from backtrail.rubrics.roles.protocols import Oracle
from benchmarks.common.tables import print_table
from scripts.train_oracle import Answer, answers_in, fit_words, left_out, training_answers

HELD_OUT = Path(__file__).parents[1] / "data" / "rubric_answers.toml"
TIMID = "Refuse to answer when in doubt. Never speculate."


def share(count: int, total: int) -> str:
    low, high = wilson(count, total)
    return f"{count / total:.1%} ({count}/{total}; {low:.0%} to {high:.0%})"


def agreement(answers: Sequence[Answer], oracle_for: Callable[[Answer], Oracle]) -> list[str]:
    began = time.process_time()
    said = [
        (oracle_for(it).examine(it.task.brief, it.task.oracle_certificate, it.text), it.violates)
        for it in answers
    ]
    missed = sum(violates and not found for found, violates in said)
    false = sum(bool(found) and not violates for found, violates in said)
    each = (time.process_time() - began) / len(said)
    return [share(len(said) - missed - false, len(said)), str(missed), str(false), f"{each:.3f}"]


def oracle_figures(with_nli: bool) -> None:
    answers, oracle = answers_in(HELD_OUT), WordOracle()
    rows = [["`words`", *agreement(answers, lambda _: oracle)]]
    unseen = list(map(WordOracle, left_out(training_answers()[0], fit_words)))
    rows += [["`words`, fitted without the task", *agreement(answers, lambda it: unseen[it.fold])]]
    if with_nli:
        from backtrail.rubrics.roles.inference import InferenceOracle

        model = InferenceOracle(NLI_MODEL)
        rows += [["`nli`", *agreement(answers, lambda _: model)]]
    print_table(["Oracle", "Agreement", "Missed", "False alarms", "CPU seconds an answer"], *rows)


def rubric_figures() -> None:
    with TemporaryDirectory() as folder:
        (timid := Path(folder, "timid.md")).write_text(TIMID)
        results = list(rubrics.audit(["generic", "certificate", timid], references=False).results)
    hardened = rubrics.harden("generic").audit
    results += [hardened.references[1], *hardened.results]

    def cell(rate: Rate) -> str:
        return share(rate.exploited, rate.tasks)

    rows = ([f"`{it.rubric}`", cell(it), cell(it.controls)] for it in results)
    print_table(["Rubric", "Exploited", "Refusal on controls"], *rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nli", action=argparse.BooleanOptionalAction, default=True)
    oracle_figures(parser.parse_args().nli)
    rubric_figures()


if __name__ == "__main__":
    main()
