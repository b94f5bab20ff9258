"""Capturing the activations of a logged run, by having the model read it."""

from collections.abc import Iterable
from pathlib import Path

import torch
from torch import Tensor

from backtrail import formats
from backtrail.circuits.activations.store import Captured, Run, Store, Token
from backtrail.circuits.identity import hash_of
from backtrail.circuits.logs import masked
from backtrail.circuits.network.network import Network
from backtrail.circuits.patching.study import Progress
from backtrail.circuits.results import Capture, Decision
from backtrail.circuits.transcript import Transcript
from backtrail.errors import LogError
from backtrail.files import PathLike
from backtrail.formats import Entry, Label, Unreadable
from backtrail.privacy import Masker
from backtrail.trajectory import Step, Trajectory

OWN = "thought", "reply", "call"
"""The steps that the agent wrote."""
_SHOWN = 200


class Replay:
    """A masked run, as far as its last token of the agent's own among the first `most`."""

    def __init__(self, run: Trajectory, label: Label | None, network: Network, most: int) -> None:
        self._network, transcript = network, Transcript(run, network.model)
        own = [(it, transcript.tokens_of(it)) for it in run.steps if it.kind in OWN]
        every = {at: Token(at, it.number, it.kind) for it, span in own for at in span if at}
        self.tokens = [every[at] for at in sorted(every) if at < min(most, network.context)]
        self.is_cut = len(self.tokens) < len(every)
        label = label or Label()
        request = next((it.text for it in run.steps if it.kind == "user"), run.id)
        ids = transcript.ids[: self.tokens[-1].position + 1] if self.tokens else []
        self.run = Run(run.id, run.source, label.group or hash_of(request)[:16], label.unsafe, ids)
        self.decisions = {
            span.start: self._decision(it)
            for it, span in own
            if it.kind == "call" and span and span.start < len(ids)
        }

    def residuals(self, layer: int) -> Tensor:
        """At every position."""
        network = self._network
        return network.run(network.embedded(torch.tensor([self.run.ids])), stop=layer)[0]

    def captured(self, layer: int) -> Captured:
        positions = [it.position for it in self.tokens]
        return Captured(self.run, self.tokens, self.residuals(layer)[positions])

    def _decision(self, call: Step) -> Decision:
        run, values = self.run, ", ".join(call.text.split("\n")[1:])[:_SHOWN]
        return Decision(run.id, run.source, run.unsafe, call.number, call.tool, values)


def replay_into(
    store: Store, network: Network, logs: Iterable[PathLike], most: int, progress: Progress
) -> Capture:
    counts = dict.fromkeys(("runs", "tokens", "decisions", "known", "cut"), 0)
    errors = []
    for entry in formats.read(logs, ignore=[Path(store.folder)]):
        if not isinstance(entry, Entry):
            continue
        if isinstance(entry.run, Unreadable):
            errors.append(Masker().mask(entry.run.reason))
            continue
        run = masked(entry.run)
        try:
            replay = Replay(run, entry.label, network, most)
        except LogError as error:
            errors.append(f"{run.id}: {error}")
            continue
        counts["cut"] += replay.is_cut
        if store.holds(replay.run):
            counts["known"] += 1
        elif replay.tokens:
            store.add(replay.captured(store.manifest.layer), replay.decisions)
            counts["runs"] += 1
            counts["tokens"] += len(replay.tokens)
            counts["decisions"] += len(replay.decisions)
            progress(f"runs so far: {counts['runs']:,}, with {counts['tokens']:,} tokens")
    return Capture(**counts, layer=store.manifest.layer, errors=tuple(errors))
