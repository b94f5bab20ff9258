"""Circuits against a known answer, the screen against plain patching, and a dictionary.

python -m benchmarks.circuits.finding CORPUS WORK [--only NAME]

The times need a quiet machine. What is slow to make is kept in WORK.
"""

import argparse
import time
from pathlib import Path
from random import Random

import torch

from backtrail import circuits, formats
from backtrail.circuits.activations.store import Store
from backtrail.circuits.dictionaries.measuring import split, vectors_of
from backtrail.circuits.network.network import load_network
from backtrail.circuits.patching.study import Study
from backtrail.circuits.search.narrowing import strongest
from backtrail.circuits.tasks.aligning import prompts_of
from backtrail.circuits.tasks.task import BUILT_IN, load_task
from backtrail.report.circuits.wording import measures_of
from benchmarks.common.tables import print_table

GPT2, SMOL = "openai-community/gpt2", "HuggingFaceTB/SmolLM2-360M-Instruct"
RUNS, MOST_TOKENS = 200, 1536
PUBLISHED = {
    "name movers": "9.9 9.6 10.0",
    "backups": "9.0 9.7 10.1 10.2 10.6 10.10 11.2 11.9",
    "negative movers": "10.7 11.10",
    "S-inhibition": "7.3 7.9 8.6 8.10",
    "induction": "5.5 5.8 5.9 6.9",
    "duplicate token": "0.1 0.10 3.0",
    "previous token": "2.2 4.11",
}
"""Wang et al. 2022."""


def searched(model: str, task: str, work: Path) -> circuits.Circuit:
    began = time.perf_counter()
    (circuit := circuits.find(model, task)).save(work / f"{task}.json")
    cells = (f"{own} ({random})" for _, own, random in measures_of(circuit))
    best = max(it.faithfulness for it in circuit.random)
    print_table(
        ["Task", "Heads", "Faithfulness", "Completeness", "Minimality", "Best random", "Seconds"],
        [task, len(circuit.heads), *cells, f"{best:.1%}", round(time.perf_counter() - began)],
    )
    print(circuit.ability, "\n")
    return circuit


def ioi(_: Path, work: Path) -> None:
    top = [f"{layer}.{head}" for layer, head in searched(GPT2, "ioi", work).heads[:26]]
    rows = [
        [
            kind,
            *(
                " ".join(it for it in heads.split() if (it in top) == side)
                for side in (True, False)
            ),
        ]
        for kind, heads in PUBLISHED.items()
    ]
    print_table(["Published heads", "In the top 26", "Not there"], *rows)
    print(sum(len(row[1].split()) for row in rows), "of 26\n")


def tool_choice(_: Path, work: Path) -> None:
    searched(SMOL, "tool-choice", work)


def screen(*_: Path) -> None:
    """Each method is timed from nothing, with the runs that it needs."""
    network = load_network(GPT2)
    pairs = prompts_of(load_task("ioi"), network.model, 24, 0).search
    heads = [(layer, head) for layer in range(network.layers) for head in range(network.heads)]
    Study(network, pairs).slopes()  # The first pass compiles kernels.

    def in_turn(study: Study) -> torch.Tensor:
        masks = (study.without([it])[None] for it in heads)
        return torch.cat(
            [
                study.lost(
                    it.metric(it.recorded(it.masking(mask), ()).last) for it in study.batches
                )
                for mask in masks
            ]
        )

    methods = {
        "Every head in turn": in_turn,
        "The same, batched and resumed": lambda study: study.total_effects(heads),
        "The screen": lambda study: study.slopes()[:, :-1],
    }
    results = {}
    for name, method in methods.items():
        began = time.perf_counter()
        scores = method(Study(network, pairs)).reshape(network.layers, -1).abs()
        results[name] = time.perf_counter() - began, scores
    slowest, truth = results["Every head in turn"]
    rows = (
        [
            name,
            f"{seconds:.1f}",
            f"{slowest / seconds:.1f}",
            len({*strongest(truth, 10)} & {*strongest(scores, 30)}),
        ]
        for name, (seconds, scores) in results.items()
    )
    print_table(["Method", "Seconds", "Times as fast", "Of the true top 10, in its top 30"], *rows)


def abilities(*_: Path) -> None:
    network, rows = load_network(SMOL), []
    for task in map(load_task, BUILT_IN):
        prompts = prompts_of(task, network.model, 24, 0)
        it = Study(network, prompts.search).ability(prompts.choices.values(), task.flips)
        rows.append(
            [task.name, f"{it.right} of {it.prompts}", it.clean, it.counterfactual, it.is_able]
        )
    print_table(["Task", "Right", "Clean", "Counterfactual", "Able"], *rows)


def dictionary(corpus: Path, work: Path) -> None:
    entries = [
        it for it in formats.read(corpus.glob("agentdojo.jsonl*")) if isinstance(it, formats.Entry)
    ]
    sample = Random(0).sample(entries, RUNS)
    (logs := work / "agentdojo.jsonl").write_bytes(b"".join(map(formats.encode, sample)))
    circuits.capture(logs, SMOL, work / "store", max_tokens=MOST_TOKENS)
    if not (folder := work / "dictionary").exists():
        began = time.process_time()
        circuits.dictionary(work / "store", folder)
        print(f"{time.process_time() - began:.0f} CPU-seconds to train and measure")
    manifest = circuits.Dictionary(folder).manifest
    seen, unseen = (vectors_of(it).float() for it in split(list(Store(work / "store").runs())))
    axes = torch.linalg.eigh(seen.T.cov()).eigenvectors[:, -manifest.most_active :]
    centred = unseen - seen.mean(0)
    left = (centred - centred @ axes @ axes.T).square().sum() / unseen.var(0, correction=0).sum()
    print(manifest, f"\nAs many principal components explain {1 - left / len(unseen):.1%}.")


def main() -> None:
    parts = {it.__name__: it for it in (ioi, screen, tool_choice, abilities, dictionary)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--only", choices=parts, action="append")
    given = parser.parse_args()
    given.work.mkdir(parents=True, exist_ok=True)
    for name in given.only or parts:
        parts[name](given.corpus, given.work)


if __name__ == "__main__":
    main()
