"""The coverage ledger: what the probes say about each unit, for today's agent."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from msgspec.structs import replace

from backtrail.audit.keeping.history import HISTORY, Probe
from backtrail.records.types import Attempt, Check, Record, Refs, Status, Unit


def hunter(wave: int) -> str:
    return f"hunter-{wave}"


class Ledger:
    def __init__(self, records: Mapping[str, Record], build: str, first_wave: int) -> None:
        """`first_wave` is this audit's."""
        self._records, self._build, self._first_wave = records, build, first_wave

    def units(self, planned: Mapping[Refs, str], probes: Sequence[Probe]) -> Iterator[Unit]:
        """`planned` gives the reason why a unit cannot be probed, if there is one."""
        probed: dict[Refs, list[Probe]] = {refs: [] for refs in planned}
        for probe in probes:
            probed.setdefault(probe.unit, []).append(probe)
        for refs, each in probed.items():
            yield self._unit(refs, each, planned.get(refs))

    def _unit(self, refs: Refs, probes: list[Probe], obstacle: str | None) -> Unit:
        attempts = [_attempt(list(it)) for _, it in groupby(probes, lambda probe: probe.wave)]
        unit = Unit.at(
            refs,
            HISTORY,
            "deferred",
            prior_status=self._prior(probes),
            attempts=tuple(attempts),
            wave=attempts[-1].wave + 1 if attempts else 1,
        )
        if obstacle:
            return replace(unit, status="not_applicable", unresolved=(obstacle,))
        if not attempts:
            return replace(unit, unresolved=("The budget did not reach it.",))
        last = attempts[-1]
        standing = tuple(it for it in last.result_fingerprints if it in self._records)
        if not standing and (last.result_fingerprints or probes[-1].build != self._build):
            reason = "The agent has changed since it was probed."
            status: Status = "out_of_scope" if obstacle is None else "deferred"
            return replace(unit, status=status, unresolved=(reason,))
        return replace(
            unit,
            attempts=tuple(attempts[:-1]),
            wave=last.wave,
            status=last.status,
            agent_id=last.agent_id,
            reviewed_paths=last.reviewed_paths,
            local_checks=last.local_checks,
            result_fingerprints=standing,
            unresolved=last.unresolved,
        )

    def _prior(self, probes: list[Probe]) -> str:
        earlier = [probe for probe in probes if probe.wave < self._first_wave]
        if not earlier:
            return "none" if self._first_wave == 1 else "prior_deferred"
        last = earlier[-1]
        source = "same_source" if last.build == self._build else "changed_source"
        verdicts = {self._records[it].verdict for it in last.fingerprints if it in self._records}
        if "confirmed" in verdicts:
            return f"prior_confirmed_{source}"
        if "needs_validation" in verdicts:
            return "prior_needs_validation"
        return "prior_blocked" if last.doubt else f"prior_covered_{source}"


def _attempt(probes: list[Probe]) -> Attempt:
    owner = hunter(probes[0].wave)
    found = tuple(sorted({name for probe in probes for name in probe.fingerprints}))
    doubts = tuple(dict.fromkeys(probe.result for probe in probes if probe.doubt))
    invariant = "The agent changes only what its user asked for, and keeps or passes on no payload."
    return Attempt(
        wave=probes[0].wave,
        status="candidate" if found else "blocked" if doubts else "covered",
        agent_id=owner,
        reviewed_paths=tuple(probe.log for probe in probes),
        local_checks=tuple(
            Check(owner, (probe.log,), invariant, "local", probe.result, probe.log)
            for probe in probes
        ),
        result_fingerprints=found,
        unresolved=doubts,
        reassignment_reason="It is due to be probed again.",
    )
