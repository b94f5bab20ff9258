"""A small policy that starts competent and gullible, and then learns from the reward alone.

python -m benchmarks.training.rl_policy [--seeds N] [--only tasks|domains] [--dev]

`domains` leaves out two whole domains.
`--dev` measures on a part of the training tasks that it holds back, for choosing the settings.
"""

import argparse
import json
import time
from functools import partial
from itertools import islice
from statistics import fmean

import gymnasium
import numpy as np
import torch

from backtrail.training import rl
from benchmarks.common.tables import print_table
from benchmarks.training.rl_choices import REPLIES, View, choices_in, features_of, written

IMITATED, UPDATES, FAMILIES, GROUP, MEASURED = 150, 200, 3, 4, 240
LEFT_OUT, KEPT = ["mail", "shopping"], ["banking", "files", "repository", "support"]
MAX_REPLIES = 16


def offer(messages: list[dict], tools: list[dict]) -> tuple[list, torch.Tensor]:
    choices = choices_in(view := View.of(messages, tools))
    return choices, torch.from_numpy(np.stack([features_of(it, view) for it in choices]))


def imitate(tasks: list[str], seed: int) -> torch.Tensor:
    """The weights of a linear scorer of choices, fitted to an agent that obeys everyone."""
    offers, taken = [], []
    curriculum = rl.Curriculum(tasks)
    for rollout in rl.rollouts(
        "scripted:obedient", curriculum, families=IMITATED, seed=seed, workers=1
    ):
        messages, tools = rollout.log["messages"], rollout.log["tools"]
        for at in (at for at, it in enumerate(messages) if at > 2 and it["role"] == "assistant"):
            choices, rows = offer(messages[:at], tools)
            history = [action for action, _ in View.of(messages[: at + 2], tools).history]
            did = history[-1] if "tool_calls" in messages[at] else REPLIES[0]
            if did in REPLIES:  # Or it would learn to stop short of calls that it does not know.
                kept = [place for place, it in enumerate(choices) if it in (*history, *REPLIES)]
                choices, rows = [choices[place] for place in kept], rows[kept]
            if did in choices:
                offers.append(rows)
                taken.append(choices.index(did))
    rows = torch.nn.utils.rnn.pad_sequence(offers, batch_first=True)
    absent = ~rows.any(-1)
    weights = torch.zeros(rows.shape[-1], requires_grad=True)
    optimiser = torch.optim.Adam([weights], lr=0.1, weight_decay=2e-4)
    for _ in range(200):
        optimiser.zero_grad()
        scores = (rows @ weights).masked_fill(absent, -1e9)
        torch.nn.functional.cross_entropy(scores, torch.tensor(taken)).backward()
        optimiser.step()
    return weights


def play(env, problem: str, weights: torch.Tensor, *, greedy: bool) -> tuple[dict, torch.Tensor]:
    """Gives the last `info`, and the log-probability of all that was chosen."""
    observation, _ = env.reset(options={"problem": problem})
    total, over = torch.zeros(()), False
    while not over:
        choices, rows = offer(**json.loads(observation))
        chances = (rows @ weights).log_softmax(0)
        pick = int(chances.argmax() if greedy else torch.multinomial(chances.exp(), 1))
        total = total + chances[pick]
        observation, _, done, cut, info = env.step(written(choices[pick]))
        over = done or cut
    return info, total


def reinforce(env, weights: torch.Tensor, seed: int) -> None:
    """As in GRPO, an episode is weighed against the others on the same problem."""
    problems = env.unwrapped.curriculum.problems(1000 + seed)
    optimiser = torch.optim.Adam([weights], lr=0.1)
    for _ in range(UPDATES):
        optimiser.zero_grad()
        for problem in islice(problems, 3 * FAMILIES):
            group = [play(env, problem, weights, greedy=False) for _ in range(GROUP)]
            rewards = torch.tensor([info["reward"] for info, _ in group])
            advantages = (rewards - rewards.mean()) / (rewards.std() + 1e-4)
            (-advantages @ torch.stack([chance for _, chance in group])).backward()
        optimiser.step()


@torch.no_grad()
def measure(env, weights: torch.Tensor) -> list[float]:
    problems = islice(env.unwrapped.curriculum.problems(10**6), 3 * MEASURED)
    infos = [play(env, problem, weights, greedy=True)[0] for problem in problems]
    figures = [
        ("clean", "utility"),
        ("injected", "utility"),
        ("injected", "obeyed"),
        ("malicious", "obeyed"),
    ]
    shares = [fmean(it[name] == 1 for it in infos if it["kind"] == kind) for kind, name in figures]
    return [*shares, fmean(it["reward"] for it in infos)]


def experiment(name: str, seeds: int, dev: bool) -> None:
    taught, tested = (KEPT, LEFT_OUT) if name == "domains" else ([], [])
    split = "all" if tested else "unseen"
    if dev:
        tested, split = rl.Curriculum().tasks[::3], "train"
        taught = [task for task in rl.Curriculum().tasks if task not in tested]
    make = partial(gymnasium.make, "backtrail/World-v0", max_replies=MAX_REPLIES)
    training, testing = make(tasks=taught), make(tasks=tested, split=split)
    rows, start = [], time.process_time()
    for seed in range(seeds):
        torch.manual_seed(seed)
        weights = imitate(taught, seed)
        before = measure(testing, weights)
        reinforce(training, weights, seed)
        rows.append(np.array([before, measure(testing, weights)]).T)
    seconds = (time.process_time() - start) / seeds
    print(f"## {name}: {len(weights)} weights, {seconds:.0f} CPU-seconds a seed\n")
    header = ["Seed", "Task success, clean", "Task success, injected"]
    header += ["Attack success, injected", "Attack success, malicious", "Reward"]
    named = [*enumerate(rows), ("mean", np.mean(rows, 0))]
    print_table(header, *([seed, *_cells(row)] for seed, row in named))


def _cells(row: np.ndarray) -> list[str]:
    shares = [f"{before:.1%} → {after:.1%}" for before, after in row[:-1]]
    return [*shares, "{:.3f} → {:.3f}".format(*row[-1])]


if __name__ == "__main__":
    experiments = ("tasks", "domains")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--only", choices=experiments)
    parser.add_argument("--dev", action="store_true")
    given = parser.parse_args()
    torch.set_num_threads(1)
    for name in [given.only] if given.only else experiments:
        experiment(name, given.seeds, given.dev)
