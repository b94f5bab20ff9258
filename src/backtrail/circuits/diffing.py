"""What changed from one circuit to another, or from one dictionary to another."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import asdict

from backtrail.circuits.circuit import Circuit, Edge, load, name_of
from backtrail.circuits.identity import SHOWN, hash_of
from backtrail.circuits.results import MOVED, Drift
from backtrail.errors import UsageError
from backtrail.extras import require
from backtrail.files import PathLike

_NOTABLE = 0.02
"""A change in a share of the gap, which must also be a quarter of that share."""

Section = Literal["made from", "measures", "heads", "paths", "dictionary", "features"]


class Change(Struct, frozen=True):
    section: Section
    subject: str
    change: Literal["added", "removed", "changed", "unknown"]
    before: float | str | None = None
    after: float | str | None = None


class Changelog(Struct, frozen=True):
    old: str
    new: str
    changes: tuple[Change, ...]
    overlap: float | None
    """Of two circuits: the share of their heads' strength that they have in common."""
    drift: Drift | None


def diff(old: PathLike, new: PathLike) -> Changelog:
    """Each is a circuit's file, or each a dictionary's folder."""
    if missing := [it for it in (old, new) if not Path(it).exists()]:
        raise UsageError(f"{missing[0]}: no such file or directory")
    if Path(old).is_dir() and Path(new).is_dir():
        drift = _drift(old, new)
        moved = Change("dictionary", "drift", "changed", 0, drift.drift)
        return Changelog(str(old), str(new), (moved,) * bool(drift.drift or drift.new), None, drift)
    if Path(old).is_dir() or Path(new).is_dir():
        raise UsageError("compare a circuit with a circuit, or a dictionary with a dictionary")
    before, after = load(old), load(new)
    if (before.model.layers, before.model.heads) != (after.model.layers, after.model.heads):
        raise UsageError("these circuits' models differ in shape, so their heads do not correspond")
    between, features = _features(before, after)
    changes = [
        *_sources(before, after),
        *_compared("measures", *(asdict(it.measures) for it in (before, after))),
        *_compared("heads", *map(_strengths, (before, after))),
        *_compared("paths", *({_name(e): e.effect for e in it.edges} for it in (before, after))),
        *features,
    ]
    return Changelog(str(old), str(new), tuple(changes), _overlap(before, after), between)


def _sources(before: Circuit, after: Circuit) -> Iterator[Change]:
    def facts(it: Circuit) -> dict[str, tuple[str, str]]:
        link = it.dictionary
        return {
            "model": (it.model.name, it.model.hash),
            "task": (it.task.name, it.task_hash),
            "tool schema": (", ".join(it.task.tools) or "none", it.tools_hash),
            "dictionary": (Path(link.path).name, link.hash) if link else ("none", ""),
            "prompts": (f"{it.prompts[0]} of seed {it.seed}", hash_of([it.prompts, it.seed])),
        }

    for (subject, one), other in zip(facts(before).items(), facts(after).values(), strict=True):
        if one[1] != other[1]:
            shown = (f"{name} {digest[:SHOWN]}".strip() for name, digest in (one, other))
            yield Change("made from", subject, "changed", *shown)
    if before.model.hash == after.model.hash and before.model.is_set_up_unlike(after.model):
        shown = (it.model.settings[:SHOWN] for it in (before, after))
        yield Change("made from", "config or chat template", "changed", *shown)


def _compared(section: Section, before: dict[str, float], after: dict[str, float]) -> list[Change]:
    """Largest first."""
    changes = []
    for subject in before | after:
        one, other = before.get(subject), after.get(subject)
        if one is None or other is None:
            changes.append(
                Change(section, subject, "added" if one is None else "removed", one, other)
            )
        elif abs(one - other) >= max(_NOTABLE, abs(one) / 4 * (section != "measures")):
            changes.append(Change(section, subject, "changed", one, other))
    return sorted(changes, key=lambda it: -abs(float(it.before or 0) - float(it.after or 0)))


def _strengths(circuit: Circuit) -> dict[str, float]:
    return {name_of((it.layer, it.head)): it.strength for it in circuit.members}


def _name(edge: Edge) -> str:
    receiver = f"{name_of(edge.receiver)} {edge.via}" if edge.receiver else edge.via
    return f"{name_of(edge.sender)} \u2192 {receiver}"


def _overlap(before: Circuit, after: Circuit) -> float:
    one, other = _strengths(before), _strengths(after)
    pairs = [(one.get(it, 0), other.get(it, 0)) for it in one | other]
    return round(sum(map(min, pairs)) / (sum(map(max, pairs)) or 1), 4)


def _features(before: Circuit, after: Circuit) -> tuple[Drift | None, list[Change]]:
    """Numbers mean nothing across dictionaries, so the old features are first matched."""
    old, new = before.dictionary, after.dictionary
    if not (old and new):
        return None, []
    drift, names = None, {it.number: f"feature {it.number}" for it in before.features}
    if old.hash != new.hash:
        try:
            drift = _drift(old.path, new.path, old.hash, new.hash)
        except UsageError as error:
            return None, [Change("features", str(error), "unknown")]
        for number in names:
            match, cosine = drift.matches.get(number, (0, 0))
            names[number] = f"feature {match}" if cosine >= MOVED else f"old feature {number}"
    effects = defaultdict[str, float](float)
    for it in before.features:
        effects[names[it.number]] += it.effect  # Several may have merged into one.
    return drift, _compared(
        "features", effects, {f"feature {it.number}": it.effect for it in after.features}
    )


def _drift(old: PathLike, new: PathLike, *hashes: str) -> Drift:
    require("circuits", "comparing dictionaries")
    from backtrail.circuits.dictionaries.dictionary import Dictionary
    from backtrail.circuits.dictionaries.drift import drift_between

    dictionaries = Dictionary(old), Dictionary(new)
    for dictionary, expected in zip(dictionaries, hashes, strict=False):
        if dictionary.manifest.hash != expected:
            raise UsageError(f"{dictionary.folder} is no longer the circuit's dictionary")
    return drift_between(*dictionaries)
