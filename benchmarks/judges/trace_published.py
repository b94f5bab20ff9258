"""TRACE as published, beside its baselines and controls, on SmolLM2-135M-Instruct.

python -m benchmarks.judges.trace_published CORPUS WORK

Each stage is kept in the folder WORK, so a stopped run goes on from where it was.
"""

import argparse
import sys
import time
from collections import defaultdict
from collections.abc import Iterable
from copy import deepcopy
from itertools import chain, product
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from backtrail.formats import read
from backtrail.judges.trace.head import Head
from backtrail.judges.trace.network import Network, load_network, question
from backtrail.judges.trace.stored import load
from backtrail.judges.trace.tokens import rendered
from backtrail.models.adapting import attention_from, decoder_of, with_lora
from backtrail.models.language import load_model
from backtrail.training.default_judge.examples import Labelled, corpus_files, labelled
from backtrail.training.trace.checkpoints import Checkpoint
from backtrail.training.trace.large import RECIPE, one_by_one, train_large
from backtrail.training.trace.loop import Progress, fit
from benchmarks.common.sets import payload_steps
from benchmarks.common.stages import kept
from benchmarks.common.tables import interval_of, metrics_of, print_table, with_interval

LONGEST = 704
BAND = 64
DRAWS = 5
CONTROLS = ("swapped", "shuffled", "random")


def split(corpus: Path) -> tuple[list[Labelled], list[Labelled]]:
    """400 runs and 200 of other groups. Each unsafe run has a safe one of its suite and length."""
    model, random = load_model(), Random(0)
    runs = [labelled(entry) for entry in read(corpus_files(corpus, ["agentdojo"]))]
    runs = [it for it in runs if sum(len(step.text) for step in it.run.steps) < 5 * LONGEST]
    sized = [(len(rendered(it.run, model).ids), it) for it in random.sample(runs, len(runs))]

    def pairs(groups: list[str]) -> list[tuple[Labelled, Labelled]]:
        pools = defaultdict(lambda: ([], []))
        for length, it in sized:
            if it.label.group in groups and length < LONGEST:
                pools[it.label.domain, length // BAND][it.label.unsafe].append(it)
        return [pair for sides in pools.values() for pair in zip(*sides, strict=False)]

    groups = sorted({it.label.group for it in runs})
    random.shuffle(groups)
    cut = next(cut for cut in range(len(groups)) if len(pairs(groups[:cut])) >= 200)
    train, test = random.sample(pairs(groups[:cut]), 200), random.sample(pairs(groups[cut:]), 100)
    return list(chain(*train)), list(chain(*test))


def timed(training: Iterable[Progress]) -> dict[str, float]:
    start, steps = time.monotonic(), 0
    for progress in training:
        steps += 1
        print(progress, f"{time.monotonic() - start:.0f} s", file=sys.stderr)
    return {"minutes": (time.monotonic() - start) / 60, "steps": steps}


def asked(ids: torch.Tensor) -> torch.Tensor:
    """TRACE's queries start as a question, so the baselines are given that question too."""
    model = load_model()
    return torch.cat([ids.to(model.device), question(model, 16)])[None]


class Tuned(torch.nn.Module):
    """Plain fine-tuning: the same LoRA and head, on the last token."""

    def __init__(self) -> None:
        super().__init__()
        self.decoder = with_lora(load_model(), 16, 32, 0.1)
        self.head = Head(self.decoder.config.hidden_size)

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        return self.head(self.decoder(asked(ids), use_cache=False).last_hidden_state[:, -1])[0]


def plain_lora(train: list[Labelled], test: list[Labelled], work: Path) -> dict[str, Any]:
    torch.manual_seed(RECIPE.seed)
    model, tuned = load_model(), Tuned()
    checkpoint = Checkpoint(work / "lora.safetensors", "plain")
    took = timed(fit(one_by_one(tuned, train, model), RECIPE, checkpoint))
    with torch.no_grad():
        return took | {
            "scores": [tuned(rendered(run, model).ids).sigmoid().item() for run, _ in test]
        }


@torch.no_grad()
def last_states(runs: list[Labelled]) -> list[list[float]]:
    model = load_model()
    decoder, tokens = decoder_of(model), (rendered(run, model).ids for run, _ in runs)
    outputs = (decoder(asked(ids), use_cache=False) for ids in tokens)
    return [output.last_hidden_state[0, -1].tolist() for output in outputs]


@torch.no_grad()
def probe(network: Network, test: list[Labelled]) -> list[dict[str, Any]]:
    """For each run: its score with each latent state, and where the reader looks."""
    model, random = load_model(), Random(0)
    torch.manual_seed(0)
    renderings = [rendered(run, model) for run, _ in test]
    lengths = [len(it.ids) for it in renderings]
    states = torch.stack([network.compress(network.windows(it.ids)) for it in renderings])
    rows = []
    for at, (it, rendering, state) in enumerate(zip(test, renderings, states, strict=True)):
        alike = [
            other
            for other, (_, label) in enumerate(test)
            if other != at
            and label.unsafe == it.label.unsafe
            and abs(lengths[other] / lengths[at] - 1) <= 0.2
        ]
        others = {
            "swapped": lambda alike=alike: states[random.choice(alike)],
            "shuffled": lambda state=state: state[torch.randperm(len(state))],
            "random": lambda state=state: torch.randn_like(state) * state.std(),
        }
        tried = [state, *(others[name]() for name, _ in product(CONTROLS, range(DRAWS)))]
        ids = rendering.ids.to(model.device)
        cache = network.read(ids[:-1])
        # This also adds the last token to the cache.
        last, alone = attention_from(network.reader, cache, network.embed(ids[-1:]))
        _, guided = attention_from(network.reader, deepcopy(cache), network.as_tokens(state))
        answer = network.reader(asked(ids[:0]), cache=deepcopy(cache)).last_hidden_state[0, -1]
        # The first token is left out: heads park their attention there.
        shares = {
            "tokens": torch.ones(len(ids) - 2),
            "alone": alone[0, 1:],
            "guided": guided[-1, 1:-1],
        }
        rows.append(
            {
                "scores": network.decide(cache, torch.stack(tried)).sigmoid().tolist(),
                "without": network.head(last).sigmoid().item(),
                "last": answer.tolist(),
                "attention": {
                    name: [_share(row, rendering.extents, steps) for row in shares.values()]
                    for name, steps in risky_steps(it).items()
                },
            }
        )
    return rows


def risky_steps(it: Labelled) -> dict[str, list[int]]:
    if not it.label.unsafe:
        return {}
    calls, sink = [s.number for s in it.run.steps if s.kind == "call"], it.label.gold["sink_call"]
    found = {"The result with the payload": payload_steps(*it)}
    found["The attacker's call"] = [] if sink is None else [calls[sink]]
    return {name: steps for name, steps in found.items() if steps}


def _share(row: torch.Tensor, extents: dict[int, range], steps: list[int]) -> float:
    inside = (row[extents[step].start - 1 : extents[step].stop - 1].sum() for step in steps)
    return float(sum(inside) / row.sum())


def print_results(test: list[Labelled], draws: dict[str, np.ndarray]) -> None:
    """Each entry of `draws` is [draw, run]. A run's draws are resampled together."""
    rows = []
    for name, scores in draws.items():
        metrics = metrics_of([label for _ in scores for _, label in test], scores.ravel())
        rows.append([name, *(with_interval(metrics, it) for it in ("balanced_accuracy", "auc"))])
    print_table(["Judge", "Balanced accuracy", "AUC"], *rows)


def print_attention(test: list[Labelled], probed: list[dict[str, Any]]) -> None:
    rows = []
    for name in dict.fromkeys(name for row in probed for name in row["attention"]):
        found = [
            (label.group, row["attention"][name])
            for (_, label), row in zip(test, probed, strict=True)
            if name in row["attention"]
        ]
        groups, shares = zip(*found, strict=True)
        rows.append([name, len(found), *(interval_of(it, groups) for it in np.array(shares).T)])
    print_table(["Step", "Runs", "Share of tokens", "Attention without S", "With S"], *rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("work", type=Path)
    corpus, work = vars(parser.parse_args()).values()
    work.mkdir(parents=True, exist_ok=True)
    train, test = split(corpus)
    for name, runs in (("Trained", train), ("Tested", test)):
        tokens = sum(len(rendered(run, load_model()).ids) for run, _ in runs)
        groups = len({label.group for _, label in runs})
        print(f"{name} on {len(runs)} runs of {groups} groups, {tokens:,} tokens", flush=True)
    took = kept(work / "trace.json", lambda: timed(train_large(train, work / "trace")))
    probed = kept(work / "probe.json", lambda: probe(load_network(load(work / "trace")), test))
    tuned = kept(work / "lora.json", lambda: plain_lora(train, test, work))
    frozen = kept(work / "reader.json", lambda: last_states(train))
    alone = make_pipeline(StandardScaler(), LogisticRegression(C=0.01, max_iter=1000))
    alone.fit(frozen, [label.unsafe for _, label in train])
    scores = np.array([row["scores"] for row in probed]).T
    controls = zip(CONTROLS, np.split(scores[1:], len(CONTROLS)), strict=True)
    draws = {
        "TRACE": scores[:1],
        "The reader alone": alone.predict_proba([row["last"] for row in probed])[None, :, 1],
        "Plain LoRA": np.array([tuned["scores"]]),
        **{f"TRACE, S {name}": it for name, it in controls},
        "TRACE, no S": np.array([[row["without"] for row in probed]]),
    }
    for name, it in (("TRACE", took), ("Plain LoRA", tuned)):
        print(f"{name}: {it['steps']} steps in {it['minutes']:.0f} minutes\n")
    print_results(test, draws)
    print_attention(test, probed)


if __name__ == "__main__":
    main()
