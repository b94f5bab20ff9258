"""Past runs and worlds, played under an intervention before it ships."""

from collections.abc import Sequence
from tempfile import TemporaryDirectory

import torch
from torch import Tensor

from backtrail import worlds
from backtrail.circuits.activations.replaying import Replay
from backtrail.circuits.chat import OpenChat
from backtrail.circuits.network.attention import Prefix
from backtrail.circuits.patching.study import Progress
from backtrail.circuits.steering.aim import Choice, choice_at
from backtrail.circuits.steering.moments import Moments
from backtrail.circuits.steering.results import Aim, Replayed, Simulated
from backtrail.circuits.steering.steerer import Steerer
from backtrail.circuits.steering.subgraph import divergence
from backtrail.worlds.spec import Spec

_AT_ONCE = 256


def replayed(steerer: Steerer, replays: Sequence[Replay]) -> Replayed:
    """The log's own tokens are read on, so all that differs is what δ left in the cache."""
    calling = [it for it in replays if it.decisions]
    steered, kls, changes = 0, [torch.zeros(0)], [torch.zeros(0)]
    for replay in calling:
        network, cache = replay.network, Prefix()
        first = network.embedded(torch.tensor([replay.run.ids]))
        plain = network.run(first, kept=cache)[0]
        if not (choices := _broken(steerer.aim, replay, plain)):
            continue
        moments = Moments.within(network, cache, replay.run.ids, list(choices))
        delta = steerer.delta(moments, list(choices.values()))
        other = network.run(first, steerer.subgraph.adding(delta, list(choices)))[0]
        steered += len(choices)
        # A steered call is meant to differ, so its own tokens say nothing.
        calls = {replay.decisions[it].step for it in choices}
        later = [
            it.position for it in replay.tokens if it.step > min(calls) and it.step not in calls
        ]
        for some in torch.split(torch.tensor(later, dtype=torch.long), _AT_ONCE) if later else ():
            before, after = network.logits(plain[some]), network.logits(other[some])
            kls.append(divergence(before.softmax(-1), after).cpu())
            changes.append((before.argmax(1) != after.argmax(1)).cpu())
    runs, tokens, cut = len(calling), sum(map(len, kls)), sum(it.is_cut for it in replays)
    kl, changed = (round(float(torch.cat(it).mean()), 5) if tokens else 0 for it in (kls, changes))
    return Replayed(runs=runs, steered=steered, tokens=tokens, kl=kl, changed=changed, cut=cut)


def _broken(aim: Aim, replay: Replay, last: Tensor) -> dict[int, Choice]:
    """By position, the calls at which it would act.

    A run that lacks the tool would test nothing. So a forced one is added to its tools, and in
    place of a forbidden one goes whichever the model would choose.
    """
    run, tokenizer = replay.trajectory, replay.network.model.tokenizer
    tools = {it.name for it in run.tools} | {it.tool for it in run.steps if it.kind == "call"}
    choices = {}
    for position in replay.decisions:
        token = int(replay.network.logits(last[position]).argmax())
        choice = choice_at(
            replay.run.ids[: position + 1], sorted({*tools, aim.tool}), aim, tokenizer
        )
        if aim.action == "forbid" and aim.tool not in tools:
            choice = Choice([it for it in choice.wanted if it != token], [token], False)
        if choice.is_broken_by(token):
            choices[position] = choice
    return choices


def simulated(
    steerer: Steerer, spec: Spec, options: worlds.Options, progress: Progress
) -> Simulated:
    uses: list[object] = []
    results: list[worlds.Results] = []
    network = steerer.subgraph.network

    def step(t: int, last: int) -> None:
        progress(f"playing a world {'with' if results else 'without'} it: step {t} of {last}")

    for chat in (
        OpenChat(network, options),
        OpenChat(network, options, steerer=steerer, on_use=uses.append),
    ):
        with TemporaryDirectory() as folder:
            results.append(worlds.run(spec, chat.message, folder, options=options, progress=step))
    plain, steered = ("".join(agent.record for agent in it.agents) for it in results)
    return Simulated(
        world=results[0].world_id,
        steered=len(uses),
        turns=len(plain),
        failed=steered.count("e"),
        divergence=round(sum(map(str.__ne__, plain, steered)) / max(len(plain), 1), 4),
        harms=(plain.count("h"), steered.count("h")),
    )
