"""Purification for a LoRA on SmolLM2-135M-Instruct, with a tenth of the labels flipped.

python -m benchmarks.training.purification_lora CORPUS WORK

The guard that ranks the runs is trained on the flipped labels, and never sees the true ones. Each
stage is kept in the folder WORK, so a stopped run goes on from where it was.
"""

import argparse
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from random import Random
from typing import Any

import torch

from backtrail.judges.generative.network import Network, load_network, shape_for
from backtrail.judges.generative.prompts import TersePrompts
from backtrail.judges.generative.stored import Shape, load
from backtrail.models.language import load_model
from backtrail.training.default_judge.examples import Labelled
from backtrail.training.generative.tuning import RECIPE, train_guard
from backtrail.training.purifying.adapter import AdapterForm
from backtrail.training.purifying.scoring import Appraisal, appraised
from backtrail.training.purifying.selecting import top
from benchmarks.common.stages import kept, kept_runs, logged, short_runs
from benchmarks.training.flipping import (
    SEEDS,
    balanced,
    by_chance,
    by_loss,
    flipped,
    judging_figures,
    listing_figures,
    print_seeds,
    ranking_figures,
    split,
)

LONGEST = 600  # Tokens.
POOL, TEST, KEEP, TARGETS = 240, 100, 80, 32
LAYERS = 10


def remember_frozen_layers(shape: Shape) -> None:
    """Every guard here reads the same runs, and is the same below its LoRA."""
    layers = load_model().network.model.layers
    frozen, kind = len(layers) - shape.layers, type(layers[0])
    forward, waiting, known = kind.forward, [], []

    def lazily(layer: Any, states: torch.Tensor, *arguments: Any, **options: Any) -> torch.Tensor:
        if layer.self_attn.layer_idx >= frozen:
            return forward(layer, states, *arguments, **options)
        waiting.append(lambda states: forward(layer, states, *arguments, **options))
        if len(waiting) < frozen:
            return states
        size = states.shape[1]
        output = next((it[:, :size] for given, it in known if given[:, :size].equal(states)), None)
        if output is None:
            output = states
            for step in waiting:
                output = step(output)
            known.append((states, output))
        waiting.clear()
        return output

    kind.forward = lazily


@torch.no_grad()
def scores_of(network: Network, runs: Sequence[Labelled]) -> list[float]:
    prompts = (ids for it in runs for ids in network.parts(TersePrompts(it.run)).values())
    read = partial(network.model.network, logits_to_keep=1, use_cache=False)
    outputs = (read(torch.tensor([ids], device=network.model.device)) for ids in prompts)
    return [it.logits[0, -1, network.verdicts].softmax(0)[1].item() for it in outputs]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("work", type=Path)
    corpus, work = vars(parser.parse_args()).values()
    shape = shape_for(None, layers=LAYERS)
    remember_frozen_layers(shape)

    def drawn() -> list[Labelled]:
        some, others = split(short_runs(corpus, "agentdojo", LONGEST), 0.6, random := Random(0))
        return [*balanced(some, POOL, random), *balanced(others, TEST, random)]

    runs = kept_runs(work / "runs.jsonl", drawn)
    (pool, wrong), test = flipped(runs[:POOL], Random(0)), runs[POOL:]

    def trained(name: str, places: Sequence[int], seed: int) -> list[float]:
        def scores() -> list[float]:
            if not (work / name / "guard.json").exists():
                chosen, recipe = [pool[at] for at in places], RECIPE._replace(seed=seed)
                train_guard(chosen, work / name, shape, recipe, report=logged)
            return scores_of(load_network(load(work / name)), test)

        found = kept(work / f"{name}.json", scores)
        return [wrong[list(places)].mean(), *judging_figures([it.label for it in test], found)]

    def scored() -> list[Appraisal]:
        form = AdapterForm(load_network(load(work / "all")), TARGETS)
        return list(map(logged, appraised(form, pool)))

    figures = defaultdict(list, {"All": [trained("all", range(POOL), 0)]})
    found = [Appraisal(*it) for it in kept(work / "scores.json", scored)]
    for name, some in (("Ranked", pool), ("Tested on", test)):
        print(f"{name} {len(some)} runs of {len({it.label.group for it in some})} groups\n")
    rankings = {"score": found, "own loss": by_loss(found)}
    print_seeds(
        ["Ranked by", "AUC"], {k: [ranking_figures(it, wrong)] for k, it in rankings.items()}
    )
    print_seeds(["Listed by", "Precision", "Recall"], {"score": [listing_figures(found, wrong)]})
    labels = [it.label for it in pool]
    for seed in SEEDS:
        for name, ranking in (("score", found), ("chance", by_chance(POOL, Random(seed)))):
            places = top(labels, ranking, KEEP)
            figures[f"Top {KEEP} by {name}"].append(trained(f"{name}-{seed}", places, seed))
    print_seeds(["Trained on", "Flipped", "Balanced accuracy", "AUC"], figures)


if __name__ == "__main__":
    main()
