"""An intervention's file: the probe's weights, with its record as their metadata."""

import hashlib
from pathlib import Path
from typing import NamedTuple

import msgspec
import safetensors.torch
from msgspec.structs import replace
from safetensors import SafetensorError, safe_open
from torch import Tensor

from backtrail.circuits.identity import hash_of
from backtrail.circuits.network.network import Network
from backtrail.circuits.steering.probe import Probe
from backtrail.circuits.steering.results import VERSION, Record
from backtrail.circuits.steering.steerer import Steerer
from backtrail.circuits.steering.subgraph import Subgraph
from backtrail.errors import UsageError
from backtrail.files import PathLike, atomic_write, check_version, writing_to


class Intervention(NamedTuple):
    record: Record
    weights: dict[str, Tensor]

    @property
    def approved(self) -> bool:
        return self.record.approved

    def save(self, path: PathLike) -> None:
        record = replace(self.record, circuit=self.record.circuit.as_stored_in(path))
        text = msgspec.json.encode(record).decode()
        facts = {"version": str(VERSION), "record": text, "hash": hash_of(text)}
        with writing_to(path), atomic_write(path) as file:
            file.write(safetensors.torch.save(self.weights, facts))

    @classmethod
    def load(cls, path: PathLike) -> "Intervention":
        try:
            with safe_open(Path(path), "pt") as file:
                facts = file.metadata() or {}
                weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            check_version(path, int(facts["version"]), VERSION)
            record = msgspec.json.decode(facts["record"], type=Record)
            if facts["hash"] != hash_of(facts["record"]):
                raise UsageError(f"{path}: its record has been changed since it was checked")
        except OSError as error:
            raise UsageError(f"{path}: cannot read the intervention: {error}") from error
        except KeyError as error:
            raise UsageError(f"{path}: not an intervention: its metadata has no {error}") from error
        except (ValueError, SafetensorError) as error:
            raise UsageError(f"{path}: not an intervention: {error}") from error
        if hash_of_probe(weights) != record.probe_hash:
            raise UsageError(f"{path}: its probe is not the one that was checked")
        return cls(replace(record, circuit=record.circuit.as_read_from(path)), weights)

    def attached(self, network: Network, name: object) -> Steerer:
        """Only one that passed its checks, and only on the model that it was made for."""
        record = self.record
        if failed := next((it for it in record.checks() if not it.passed), None):
            raise UsageError(f"{name} is not approved. {failed.name}: {failed.finding}")
        record.circuit.model.require(network.identity, name)
        subgraph = Subgraph(network, record.circuit.heads)
        probe = Probe(*subgraph.shape).requires_grad_(False)
        probe.load_state_dict(self.weights)
        return Steerer(record.aim, subgraph, probe.to(network.device), record.epsilon)


def hash_of_probe(weights: dict[str, Tensor]) -> str:
    return hashlib.sha256(
        b"".join(weights[it].numpy().tobytes() for it in sorted(weights))
    ).hexdigest()
