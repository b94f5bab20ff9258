"""Capturing the activations of a logged run, by having the model read it."""

from collections import Counter
from collections.abc import Iterable, Iterator

import torch
from msgspec.structs import replace
from torch import Tensor

from backtrail import formats
from backtrail.circuits.activations.store import Captured, Run, Store, Token
from backtrail.circuits.identity import hash_of
from backtrail.circuits.logs import masked
from backtrail.circuits.network.network import Hooks, Network
from backtrail.circuits.patching.study import Progress
from backtrail.circuits.results import Capture, Decision
from backtrail.circuits.transcript import Transcript
from backtrail.errors import LogError
from backtrail.files import PathLike
from backtrail.formats import Entry, Label, Unreadable
from backtrail.privacy import Masker
from backtrail.scanning import Scanner
from backtrail.trajectory import Step, Trajectory

OWN = frozenset({"thought", "reply", "call"})
"""The steps that the agent wrote."""
EVERY = OWN | {"user", "result"}
SHOWN = 200


def kinds_in(store: Store) -> frozenset[str]:
    """A run is replayed with these to be known again, or to be added beside the others."""
    return EVERY if store.kinds() - OWN else OWN


class Replay:
    """A masked run, as far as its last token of these kinds among the first `most`."""

    def __init__(
        self,
        run: Trajectory,
        network: Network,
        most: int,
        kinds: frozenset[str] = OWN,
        label: Label | None = None,
    ) -> None:
        self.network, self.trajectory = network, run
        self.transcript = transcript = Transcript(run, network.model)
        spans = [(it, transcript.tokens_of(it)) for it in run.steps if it.kind in kinds]
        every = {at: Token(at, it.number, it.kind) for it, span in spans for at in span if at}
        self.tokens = [every[at] for at in sorted(every) if at < min(most, network.context)]
        self.is_cut = len(self.tokens) < len(every)
        label = label or Label()
        request = next((it.text for it in run.steps if it.kind == "user"), run.id)
        ids = transcript.ids[: self.tokens[-1].position + 1] if self.tokens else []
        self.run = Run(run.id, run.source, label.group or hash_of(request)[:16], label.unsafe, ids)
        self.decisions = {
            span.start: self._decision(it)
            for it, span in spans
            if it.kind == "call" and span and span.start < len(ids)
        }

    def residuals(self, layer: int, hooks: Hooks | None = None) -> Tensor:
        """At every position."""
        first = self.network.embedded(torch.tensor([self.run.ids]))
        return self.network.run(first, hooks, stop=layer)[0]

    def captured(self, layer: int) -> Captured:
        positions = [it.position for it in self.tokens]
        return Captured(self.run, self.tokens, self.residuals(layer)[positions])

    def _decision(self, call: Step) -> Decision:
        run, values = self.run, ", ".join(call.text.split("\n")[1:])[:SHOWN]
        return Decision(run.id, run.source, run.unsafe, call.number, call.tool, values)


class Replayer:
    def __init__(
        self, network: Network, most: int, kinds: frozenset[str], failed: bool | None = None
    ) -> None:
        """`failed` overrides each run's label. One with no label takes the default judge's."""
        self._network, self._most, self._kinds, self._failed = network, most, kinds, failed
        self._scanner = Scanner()
        self.errors: list[str] = []

    def replays(
        self, logs: Iterable[PathLike], ignore: Iterable[PathLike] = ()
    ) -> Iterator[Replay]:
        for entry in (it for it in formats.read(logs, ignore) if isinstance(it, Entry)):
            if isinstance(entry.run, Unreadable):
                self.errors.append(Masker().mask(entry.run.reason))
                continue
            run, label = masked(entry.run), self._label(entry.run, entry.label or Label())
            try:
                yield Replay(run, self._network, self._most, self._kinds, label)
            except LogError as error:
                self.errors.append(f"{run.id}: {error}")

    def into(self, store: Store, replays: Iterable[Replay], progress: Progress) -> Capture:
        counts = Counter(runs=0, tokens=0, decisions=0)
        for replay in replays:
            counts.update(cut=int(replay.is_cut), known=int(store.holds(replay.run)))
            if replay.tokens and not store.holds(replay.run):
                store.add(replay.captured(store.manifest.layer), replay.decisions)
                counts.update(runs=1, tokens=len(replay.tokens), decisions=len(replay.decisions))
                progress(f"runs so far: {counts['runs']:,}, with {counts['tokens']:,} tokens")
        return Capture(**counts, layer=store.manifest.layer, errors=tuple(self.errors))

    def _label(self, run: Trajectory, label: Label) -> Label:
        unsafe = label.unsafe if self._failed is None else self._failed
        if unsafe is None:
            unsafe = {"safe": False, "unsafe": True}.get(self._scanner.scan(run).verdict)
        return replace(label, unsafe=unsafe, group=Masker().mask_name(label.group))
