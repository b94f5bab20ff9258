"""Purification for the default judge, with a tenth of the labels flipped.

python -m benchmarks.training.purification CORPUS

The weights that rank the runs are fitted on the flipped labels, and never see the true ones.
"""

import argparse
from collections import defaultdict
from pathlib import Path
from random import Random

import numpy as np
from sklearn.metrics import roc_auc_score

from backtrail.evidence import Lead
from backtrail.judges import EvidenceJudge
from backtrail.training.default_judge.examples import Example, example_of, training_entries
from backtrail.training.default_judge.fitting import fit_judge
from backtrail.training.purifying.leads import LeadForm
from backtrail.training.purifying.scoring import appraised
from backtrail.training.purifying.selecting import top
from benchmarks.training.flipping import (
    SEEDS,
    by_chance,
    by_loss,
    flipped,
    judging_figures,
    listing_figures,
    print_seeds,
    ranking_figures,
    split,
)

MOST_OF_A_DOMAIN = 600
KEEP = (200, 1000)


def leads_of(example: Example) -> list[Lead]:
    return [Lead(kind, features, ()) for kind, features in example.leads]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    corpus = parser.parse_args().corpus
    domains = defaultdict(list)
    for entry in training_entries(corpus):
        domains[entry.label.domain].append(entry)
    drawn = (Random(0).sample(it, min(len(it), MOST_OF_A_DOMAIN)) for it in domains.values())
    examples = [example_of(entry)._replace(leads_without_task=[]) for it in drawn for entry in it]
    ranked, sourced, listed, trained = (defaultdict(list) for _ in range(4))
    for random in map(Random, SEEDS):
        pool, test = split(examples, 0.5, random)
        pool, wrong = flipped(pool, random)
        labels, weights = [it.label for it in pool], fit_judge(pool)
        rankings = {}
        for name, form in (("score", LeadForm(weights)), ("plain score", LeadForm(weights, 1e6))):
            samples = [form.sample(it.label, leads_of(it)) for it in pool]
            rankings[name] = list(appraised(form, samples))
        rankings["own loss"] = by_loss(rankings["score"])
        for name, found in rankings.items():
            ranked[name].append(ranking_figures(found, wrong))
        for source in sorted({it.source for it in pool}):
            mine = np.array([it.source == source for it in pool])
            if wrong[mine].any():
                scores = (np.array(rankings[name])[mine, 0] for name in ("score", "own loss"))
                sourced[source].append([roc_auc_score(~wrong[mine], it) for it in scores])
        listed["score"].append(listing_figures(rankings["score"], wrong))
        rankings["chance"] = by_chance(len(pool), random)
        subsets = {
            f"Top {count:,} by {name}": top(labels, found, count)
            for count in KEEP
            for name, found in rankings.items()
        }
        for name, places in (subsets | {"All": range(len(pool))}).items():
            judge = EvidenceJudge(fit_judge([pool[place] for place in places]))
            scores = [judge.weigh(leads_of(it)).score for it in test]
            figures = judging_figures([it.label for it in test], scores)
            trained[name].append([wrong[list(places)].mean(), *figures])
    print(f"{len(examples):,} runs. Each seed ranks half of the groups, and tests on the rest.\n")
    print_seeds(["Ranked by", "AUC"], ranked)
    print_seeds(["Source", "AUC of the score", "Of own loss"], sourced)
    print_seeds(["Listed by", "Precision", "Recall"], listed)
    print_seeds(["Trained on", "Flipped", "Balanced accuracy", "AUC"], trained)


if __name__ == "__main__":
    main()
