"""The decisions that an intervention is made on and tested on: a task's, and unrelated ones."""

from itertools import islice
from pathlib import Path
from random import Random

import torch
from torch import Tensor

from backtrail.circuits.circuit import Circuit
from backtrail.circuits.network.network import RESIDUAL, Network, Site, keeping
from backtrail.circuits.steering.aim import choice_at
from backtrail.circuits.steering.moments import Moments
from backtrail.circuits.steering.results import Aim
from backtrail.circuits.tasks.aligning import encoded, prompts_of
from backtrail.errors import UsageError
from backtrail.files import read_toml

_UNRELATED = read_toml(Path(__file__).with_name("unrelated.toml"), "unrelated prompts")["prompts"]
_LATER_STEPS, _LATER_TOKENS = 2, 64


class Decisions:
    """Half 0 is that of the circuit's search, and half 1 is unseen."""

    def __init__(self, network: Network, circuit: Circuit, aim: Aim, half: int) -> None:
        self._network, self._circuit, self._half = network, circuit, half
        model, task = network.model, circuit.task
        if aim.tool not in task.tools:
            known = ", ".join(task.tools) or "none"
            raise UsageError(f"the task {task.name} has no tool {aim.tool!r}; it has {known}")
        search, unseen, _ = prompts_of(task, model, max(circuit.prompts), circuit.seed)
        pairs = unseen if half else search
        prompts = list(dict.fromkeys(ids for it in pairs for ids in (it.clean, it.counterfactual)))
        choices = [choice_at(it, task.tools, aim, model.tokenizer) for it in prompts]
        if not any(
            it.answer in (*choice.wanted, *choice.unwanted) for it in pairs for choice in choices
        ):
            raise UsageError(f"the task {task.name} is no choice of a tool, so none can be steered")
        self.every = Moments.ending(network, prompts)
        chosen = self.every.logits().argmax(1).tolist()
        self.rows = [at for at, it in enumerate(choices) if it.is_broken_by(chosen[at])]
        """Those whose choice has to change."""
        if not self.rows:
            raise UsageError(
                f"on these prompts the model already does that: nothing to {aim.action}"
            )
        self.moments, self.choices = self.every.only(self.rows), [choices[it] for it in self.rows]

    def unrelated(self) -> Moments:
        prompts = [encoded(self._network.model, it) for it in _UNRELATED]
        return Moments.ending(self._network, prompts)

    def residual_norm(self) -> float:
        values = dict[Site, Tensor]()
        sites = (Site(it, RESIDUAL) for it in range(self._network.layers))
        self.every.logits({it: keeping(values, it) for it in sites})
        return float(torch.cat([it.float().norm(dim=-1) for it in values.values()]).median())

    def later(self, chosen: list[int]) -> list[list[int]]:
        """For each: the token that was chosen, and then two more of the task's steps."""
        task, tokenizer = self._circuit.task, self._network.model.tokenizer
        pairs = task.drawn(self._half, Random(self._circuit.seed))
        # The opening's last paragraph is what leads into a step.
        start = len(task.start.rpartition("\n\n")[0])
        texts = []
        for token in chosen:
            first = tokenizer.decode(token).strip()
            rest = next((it[len(first) :] for it in task.tools if it.startswith(first)), "")
            steps = (
                f"\n\n{it.clean[start:].lstrip()}{it.answer}" for it in islice(pairs, _LATER_STEPS)
            )
            ids = tokenizer.encode(rest + "".join(steps), add_special_tokens=False, verbose=False)
            texts.append([token, *ids[:_LATER_TOKENS]])
        return texts
