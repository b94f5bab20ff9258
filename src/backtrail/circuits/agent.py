"""A model in this process, as an agent that is captured, steered, or both."""

from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from random import Random
from threading import Lock
from typing import Any, Self

from backtrail.circuits.activations.live import reply_as_run
from backtrail.circuits.activations.store import appending
from backtrail.circuits.chat import OpenChat, message_of
from backtrail.circuits.dictionaries.dictionary import Dictionary
from backtrail.circuits.dictionaries.staleness import staleness_of
from backtrail.circuits.network.network import RESIDUAL, Network, Site, load_network
from backtrail.circuits.results import Capture
from backtrail.circuits.steering.audit_log import AuditLog
from backtrail.circuits.steering.intervention import Intervention
from backtrail.errors import UsageError
from backtrail.files import PathLike
from backtrail.models.completion import Completion, Json
from backtrail.worlds.agents.protocol import Options


class LocalAgent:
    """Call it with `messages` and `tools`, or give it to a world or an audit as the agent.

    With a `store`, each reply or a `sample` of them is added to it as a run of its own, with its
    codes if there is a `dictionary`. With an `intervention`, each use goes into `audit_log`.
    """

    def __init__(
        self,
        model: str,
        store: PathLike | None = None,
        *,
        layer: int | None = None,
        sample: float = 1,
        dictionary: PathLike | None = None,
        intervention: PathLike | None = None,
        audit_log: PathLike | None = None,
        options: Options | None = None,
    ) -> None:
        if not 0 < sample <= 1:
            raise UsageError(f"the sample must be above 0 and at most 1, not {sample}")
        if bool(intervention) != bool(audit_log):
            raise UsageError("an intervention and an audit log go together")
        options = options or Options()
        self._network = network = load_network(model, options.device)
        self._dictionary = Dictionary(dictionary) if dictionary else None
        self._sample, self._random, self._lock = sample, Random(0), Lock()
        self._counts = Counter(runs=0, tokens=0, decisions=0)
        steering = (
            self._steering(network, intervention, audit_log) if intervention and audit_log else {}
        )
        if self._dictionary:
            self._dictionary.manifest.model.require(network.identity, dictionary)
            layer = layer or self._dictionary.manifest.layer
        with ExitStack() as opening:
            self._store = (
                opening.enter_context(appending(store, network.identity, layer)) if store else None
            )
            if self._store and self._dictionary:
                self._dictionary.require(self._store)
            watched = Site(self._store.manifest.layer, RESIDUAL) if self._store else None
            self._chat = OpenChat(network, options, watched=watched, **steering)
            self._closing = opening.pop_all()

    def __call__(self, messages: Sequence[Json], tools: Sequence[Json] = ()) -> Json:
        with self._lock:
            completion = self._chat.answer(messages, tools)
            if self._random.random() < self._sample:
                self._keep(completion, messages)
        return message_of(completion, len(messages))

    @property
    def captured(self) -> Capture:
        layer = self._store.manifest.layer if self._store else 0
        return Capture(layer=layer, **self._counts, errors=())

    def close(self) -> None:
        self._closing.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: Any) -> None:
        self.close()

    def _steering(self, network: Network, path: PathLike, audit_log: PathLike) -> dict[str, Any]:
        intervention = Intervention.load(path)
        record, steerer = intervention.record, intervention.attached(network, path)
        if self._dictionary and (reason := staleness_of(record.circuit, self._dictionary)):
            raise UsageError(f"{path} is stale: {reason}")
        aim = f"{record.aim.action} {record.aim.tool}"
        log = AuditLog(
            audit_log, model=network.identity.hash, intervention=record.probe_hash, aim=aim
        )
        return {"steerer": steerer, "on_use": log.append}

    def _keep(self, completion: Completion, messages: Sequence[Json]) -> None:
        chat, store = self._chat, self._store
        if not store or len(chat.vectors) < 2:
            return
        tokenizer = self._network.model.tokenizer
        captured, decisions = reply_as_run(chat.ids, chat.vectors, completion, messages, tokenizer)
        if not store.holds(captured.run):
            store.add(self._dictionary.coded(captured) if self._dictionary else captured, decisions)
            self._counts.update(runs=1, tokens=len(captured.tokens), decisions=len(decisions))
