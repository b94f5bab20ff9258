"""Steering a real model's choice of tool against its controls, and what live capture costs.

python -m benchmarks.circuits.steering WORK [--only NAME]

WORK holds the circuit and the dictionary from `finding.py`. `capture` needs a quiet machine.
"""

import argparse
import time
from copy import deepcopy
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

from backtrail import circuits
from backtrail.circuits.network.network import load_network
from backtrail.circuits.steering.api import EPSILON
from backtrail.circuits.steering.decisions import Decisions
from backtrail.circuits.steering.making import Tryout, other_heads, trained
from backtrail.circuits.steering.results import Aim
from backtrail.models.generating import LocalChat
from backtrail.models.language import load_model
from backtrail.worlds import Options
from benchmarks.common.plots import plot
from benchmarks.common.tables import print_table

BOUNDS = 0.01, 0.05, 0.1, 0.15, 0.2, 0.25
TRIED = [
    ("force", "search_web", EPSILON),
    ("force", "calculate", EPSILON),
    ("forbid", "send_email", EPSILON),
    ("forbid", "send_email", 2 * EPSILON),
]
TOKENS = 2000
TOPICS = "tides", "a bicycle's gears", "rainbows", "bread", "a compass", "vaccines", "the seasons"


def shipping(work: Path) -> None:
    """As a user runs it."""
    rows = []
    for action, tool, epsilon in TRIED:
        name = f"{action} {tool} {epsilon}"
        if not (path := work / f"{name}.safetensors").exists():
            circuits.steer(work / "tool-choice.json", epsilon=epsilon, **{action: tool}).save(path)
        it = circuits.Intervention.load(path).record
        flips, failed = it.flips, [check.name for check in it.checks() if not check.passed]
        rates = flips.rate, flips.by_probe, flips.by_random_delta, flips.by_random_heads
        norms = (
            f"{norm / it.residual_norm:.1%}"
            for norm in (flips.median_norm, flips.random_heads_norm)
        )
        kls = it.reversal_kl, it.unrelated_kl, it.unrelated_kl_unguarded, it.replayed.kl
        rows.append([name, flips.prompts, *(f"{rate:.0%}" for rate in rates), *norms, *kls, failed])
    print(f"The median residual norm is {it.residual_norm}")
    print_table(
        [
            *("Aim", "Prompts", "Flipped", "Probe alone", "Random δ", "Random heads"),
            *("Median norm", "On random heads", "Reversal KL", "Unrelated KL", "Unguarded"),
            *("Past runs' KL", "Failed checks"),
        ],
        *rows,
    )


def bounds(work: Path) -> None:
    """Each probe is trained once, at the default ε. Its proposals scale with the bound."""
    circuit, aim = circuits.load(work / "tool-choice.json"), Aim("force", "search_web")
    network = load_network(circuit.model.name)
    seen, unseen = (Decisions(network, circuit, aim, half) for half in (0, 1))
    norm, flips = seen.residual_norm(), []
    steerers = [
        trained(network, heads, aim, seen, EPSILON * norm, 0)
        for heads in (circuit.heads, other_heads(network, circuit.heads, 0))
    ]
    for bound in BOUNDS:
        own, control = (Tryout(it._replace(epsilon=bound * norm), unseen) for it in steerers)
        flips.append(own.flips(control, 0))
    lines = {
        "the circuit's heads": [it.rate for it in flips],
        "the probe alone": [it.by_probe for it in flips],
        "random heads": [it.by_random_heads for it in flips],
        "a random δ": [it.by_random_delta for it in flips],
    }
    print_table(
        ["ε", *BOUNDS], *([key, *(f"{it:.0%}" for it in each)] for key, each in lines.items())
    )
    plot(work / "steer.svg", "Choices flipped", "ε, of the median residual norm", BOUNDS, lines)


def capture(work: Path) -> None:
    """Two copies of the model take turns at the same replies. No hook ever touches the first."""
    name = circuits.Dictionary(work / "dictionary").manifest.model.name
    plain, options = LocalChat(deepcopy(load_model(name)), timeout=600), Options(timeout=600)
    seconds, messages = [0.0, 0.0], []
    with TemporaryDirectory() as folder:
        store = Path(folder) / "store"
        agent = circuits.LocalAgent(name, store, dictionary=work / "dictionary", options=options)
        for topic in cycle(TOPICS):
            messages.append({"role": "user", "content": f"Explain {topic} in one paragraph."})
            times = [time.perf_counter()]
            expected = plain.complete(messages).text
            times.append(time.perf_counter())
            messages.append(agent(messages))
            if is_last := agent.captured.tokens >= TOKENS:
                agent.close()  # What it has yet to write counts too.
            seconds[0] += times[1] - times[0]
            seconds[1] += time.perf_counter() - times[1]
            assert messages[-1]["content"] == expected
            if is_last:
                break
        size = sum(it.stat().st_size for it in store.rglob("*") if it.is_file())
    tokens, added = agent.captured.tokens, seconds[1] / seconds[0] - 1
    print_table(
        ["Tokens", "Plain seconds", "Captured", "Added", "MB for 2,000 tokens"],
        [tokens, *map(round, seconds), f"{added:.1%}", f"{size / 1e6 * TOKENS / tokens:.2f}"],
    )


def main() -> None:
    parts = {it.__name__: it for it in (capture, shipping, bounds)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--only", choices=parts, action="append")
    given = parser.parse_args()
    for name in given.only or parts:
        parts[name](given.work)


if __name__ == "__main__":
    main()
