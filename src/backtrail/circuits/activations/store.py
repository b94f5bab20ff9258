"""Activations in LanceDB: a table of runs, one of tokens, and one of decisions to search."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
import torch
from msgspec import Struct
from torch import Tensor

from backtrail.circuits import libraries
from backtrail.circuits.identity import Identity, hash_of
from backtrail.circuits.results import Decision, Neighbour
from backtrail.errors import UsageError
from backtrail.files import PathLike, locked, read_versioned, write_file, writing_to

MANIFEST = "store.json"
VERSION = 1
_MOST_FRAGMENTS = 16
_LARGEST = torch.finfo(torch.float16).max


class Manifest(Struct, frozen=True):
    version: int
    model: Identity
    layer: int
    """The residual is this layer's input."""


class Run(Struct, frozen=True):
    id: str
    source: str
    group: str
    """Runs of one group are alike, so they are all trained on or all held out."""
    unsafe: bool | None
    """Whether it failed. None if that is not known."""
    ids: list[int]
    coded_with: str = ""
    """The hash of the dictionary whose codes are stored with it, if any are."""

    @property
    def key(self) -> str:
        return hash_of([self.id, self.ids])[:24]

    def is_same(self, other: "Run") -> bool:
        """Logs in different folders can share an id, and a run can be read to different lengths."""
        length = min(len(self.ids), len(other.ids))
        return self.id == other.id and self.ids[:length] == other.ids[:length]


class Token(NamedTuple):
    position: int
    step: int
    kind: str


class Captured(NamedTuple):
    run: Run
    tokens: list[Token]
    vectors: Tensor
    """One for each token."""
    code: tuple[Tensor, Tensor] | None = None
    """[token, k]: the activations of its features, and their numbers."""


class Store:
    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder)
        self.manifest = read_versioned(
            self.folder / MANIFEST, Manifest, VERSION, "store", "a store of activations"
        )
        database = libraries.lancedb().connect(self.folder.absolute())
        with _reading(self.folder):
            self._runs, self._tokens, self._decisions = (
                database.create_table(name, schema=schema, exist_ok=True)
                for name, schema in _schemas(self.manifest.model.width).items()
            )
            held = [msgspec.convert(it, Run) for it in self._runs.to_arrow().to_pylist()]
        self._held: dict[str, dict[str, Run]] = defaultdict(dict)
        for run in held:
            self._held[run.id][run.key] = run

    def reading_of(self, run: Run) -> Run | None:
        """The same run as it is stored, which may have been read further or less far."""
        return next(filter(run.is_same, self._held[run.id].values()), None)

    def holds(self, run: Run) -> bool:
        stored = self.reading_of(run)
        return stored is not None and len(stored.ids) >= len(run.ids)

    def add(self, captured: Captured, decisions: dict[int, Decision]) -> None:
        """`decisions` are by position. A run counts once its own row is there, so that is last.

        It takes the place of a shorter reading.
        """
        run, tokens, vectors, code = captured
        shorter = self.reading_of(run)
        key, rows = {"key": run.key}, {it.position: at for at, it in enumerate(tokens)}
        chosen = [rows[it] for it in decisions]
        facts = [key | it._asdict() for it in tokens]
        for row, values, numbers in zip(facts, *code, strict=True) if code else ():
            row |= {"activations": _stored(values), "features": numbers.numpy()}
        self._append(self._tokens, facts, vectors)
        facts = [key | msgspec.structs.asdict(it) for it in decisions.values()]
        self._append(self._decisions, facts, vectors[chosen])
        self._runs.add([key | msgspec.structs.asdict(run)])
        self._held[run.id][run.key] = run
        if shorter:
            if shorter.unsafe:
                self.mark_failed([run.key])
            self._runs.delete(_among([shorter.key]))
            del self._held[run.id][shorter.key]
            self.forget_unfinished()

    def runs(self) -> Iterator[Captured]:
        with _reading(self.folder):
            runs, table = self._runs.to_arrow().to_pylist(), self._tokens.to_arrow()
        vectors = _matrix(table["vector"]) if runs else torch.empty(0)
        tokens = list(map(Token, *(table[it].to_pylist() for it in Token._fields)))
        rows: dict[str, list[int]] = {}
        for row, key in enumerate(table["key"].to_pylist()):
            rows.setdefault(key, []).append(row)
        for fields in runs:
            own = sorted(rows.get(fields["key"], []), key=tokens.__getitem__)
            run, code = msgspec.convert(fields, Run), None
            if run.coded_with:
                values, numbers = (
                    _matrix(table[it].take(own)) for it in ("activations", "features")
                )
                code = values.float(), numbers.long()
            yield Captured(run, [tokens[it] for it in own], vectors[own], code)

    def nearest(self, vector: Tensor, count: int, apart_from: Run) -> list[Neighbour]:
        own = self.reading_of(apart_from) or apart_from
        query = self._decisions.search(_stored(vector)).distance_type("cosine")
        with _reading(self.folder):
            rows = query.where(f"NOT {_among([own.key])}").limit(count).to_list()
        return [
            msgspec.convert(it | {"similarity": round(1 - it["_distance"], 4)}, Neighbour)
            for it in rows
        ]

    def kinds(self) -> set[str]:
        return _distinct(self._tokens, "kind")

    def mark_failed(self, keys: Iterable[str]) -> None:
        for table in self._runs, self._decisions:
            table.update(_among(keys), {"unsafe": True})

    def compact(self) -> None:
        """Each run that is added makes a file in each table."""
        for table in self._runs, self._tokens, self._decisions:
            if table.stats()["fragment_stats"]["num_fragments"] > _MOST_FRAGMENTS:
                with warnings.catch_warnings(
                    action="ignore"
                ):  # Of other writers, who are locked out.
                    table.optimize(cleanup_older_than=timedelta(0))

    def forget_unfinished(self) -> None:
        keys = {key for each in self._held.values() for key in each}
        for table in self._tokens, self._decisions:
            if unfinished := _distinct(table, "key") - keys:
                table.delete(_among(unfinished))

    def _append(self, table: Any, rows: Sequence[dict[str, Any]], vectors: Tensor) -> None:
        if rows:
            columns = pa.Table.from_pylist(list(rows), table.schema.remove(len(table.schema) - 1))
            values = pa.FixedSizeListArray.from_arrays(_stored(vectors).ravel(), vectors.shape[1])
            table.add(columns.append_column("vector", values))


@contextmanager
def appending(folder: PathLike, model: Identity, layer: int | None) -> Iterator[Store]:
    """A store to add to. A new one takes `layer`, or else the middle one."""
    folder = Path(folder)
    if layer is not None and not 0 < layer < model.layers:
        raise UsageError(f"the layer must be from 1 to {model.layers - 1}, not {layer}")
    with writing_to(folder), locked(folder, "another capture is writing here"):
        if not (folder / MANIFEST).exists():
            if any(not it.name.startswith(".") for it in folder.iterdir()):
                raise UsageError(f"{folder}: it holds other files; name a new folder")
            folder.chmod(0o700)
            write_file(
                folder / MANIFEST,
                msgspec.json.encode(Manifest(VERSION, model, layer or model.layers // 2)),
            )
        store = Store(folder)
        store.manifest.model.require(model, folder)
        if layer not in (None, store.manifest.layer):
            raise UsageError(f"{folder} holds layer {store.manifest.layer}, not {layer}")
        store.forget_unfinished()
        yield store
        store.compact()


def _schemas(width: int) -> dict[str, Any]:
    text, number = pa.string(), pa.int32()
    vector = {"vector": pa.list_(pa.float16(), width)}
    code = {"features": pa.list_(number), "activations": pa.list_(pa.float16())}
    run = {"source": text, "unsafe": pa.bool_()}
    columns = {
        "runs": run | {"id": text, "group": text, "ids": pa.list_(number), "coded_with": text},
        "tokens": {"position": number, "step": number, "kind": text} | code | vector,
        "decisions": run | {"run": text, "step": number, "tool": text, "call": text} | vector,
    }
    return {name: pa.schema({"key": text} | each) for name, each in columns.items()}


def _distinct(table: Any, column: str) -> set[str]:
    return set(table.search().select([column]).limit(None).to_arrow()[column].unique().to_pylist())


def _among(keys: Iterable[str]) -> str:
    """A filter. Only hexadecimal digits get into it."""
    return f"key IN ({', '.join(repr(bytes.fromhex(it).hex()) for it in keys)})"


def _matrix(lists: Any) -> Tensor:
    return torch.from_numpy(lists.combine_chunks().flatten().to_numpy().copy()).view(len(lists), -1)


def _stored(vectors: Tensor) -> np.ndarray:
    return vectors.float().clamp(-_LARGEST, _LARGEST).half().cpu().numpy()


@contextmanager
def _reading(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError, ValueError) as error:
        reason = str(error).partition("\n")[0][:200]
        raise UsageError(f"{folder}: cannot read the store: {reason}") from error
