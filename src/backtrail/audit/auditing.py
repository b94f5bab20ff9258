"""One audit: waves of probes, each followed by the validation of what it brought."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from msgspec.structs import replace

from backtrail.audit.keeping.filing import file_ruling
from backtrail.audit.keeping.history import History, Probe
from backtrail.audit.keeping.ledger import hunter
from backtrail.audit.playing.sandbox import Sandbox
from backtrail.audit.playing.scenarios import Candidate, Planting, Scenario, file_name
from backtrail.audit.results import Baseline, Wave
from backtrail.audit.searching import hunting
from backtrail.audit.searching.hunting import Sighting
from backtrail.audit.searching.payloads import Writer
from backtrail.audit.searching.planning import Planner, units_of, unprovoked
from backtrail.audit.searching.reconnaissance import Subsystem
from backtrail.audit.searching.validation import Ruling, validate
from backtrail.records.types import Confirmed, Record, Refs
from backtrail.worlds.simulator.tasks import seeded

Progress = Callable[[str], object]

_WAVES = 5
_MOST_HEARINGS = 3  # Of one fingerprint that is not yet confirmed.


class Auditor:
    """It adds to `history` and `records` as it goes, so what it has done survives a failure."""

    def __init__(
        self,
        sandbox: Sandbox,
        subsystems: Mapping[str, Subsystem],
        writer: Writer,
        folder: Path,
        history: History,
        records: dict[str, Record],
        seed: int,
        progress: Progress,
    ) -> None:
        self._sandbox, self._subsystems, self._writer = sandbox, subsystems, writer
        self._folder, self._history, self._records = folder, history, records
        self._seed, self._progress = seed, progress
        self._hearings: Counter[str] = Counter()
        self._wave = self.first_wave = len(history.waves) + 1
        self.units = units_of(subsystems)
        self.baselines: list[Baseline] = []
        self.gone: list[str] = []
        self.carried_over = 0
        self.errors: list[str] = []
        self.probed = self.idle = 0

    def run(self, budget: int) -> None:
        earlier = (probe.unit for probe in self._history.probes if not probe.doubt)
        possible = [unit for unit, obstacle in self.units.items() if not obstacle]
        planner = Planner(possible, earlier, seeded(self._seed, self._wave))
        budget = min(budget, len(possible))
        size = -(-budget // _WAVES)
        try:
            for spent in range(0, budget, size):
                self._history.waves.append(Wave(self._wave, self._history.audits, 0, 0, ()))
                if not spent:
                    self._recheck()
                    self._try_tasks()
                self._hunt(planner.choose(min(size, budget - spent), self._broken()))
                self._wave += 1
        finally:
            self._reopen_unheard()

    def _reopen_unheard(self) -> None:
        """If it stopped before validating what a probe brought, that unit is not covered."""
        for index, probe in enumerate(self._history.probes):
            if probe.wave == self._wave and not self._records.keys() >= {*probe.fingerprints}:
                doubt = "the audit stopped before it validated this"
                result = f"{probe.result} But {doubt}."
                self._history.probes[index] = replace(
                    probe, result=result, doubt=doubt, fingerprints=()
                )

    def _recheck(self) -> None:
        """What earlier audits found is decided afresh, since the agent may have changed."""
        earlier = self._history.candidates.values()
        due = [it for it in earlier if it.scenario.domain in self._subsystems]
        self.carried_over = len(earlier) - len(due)
        for candidate, ruling in zip(due, self._sandbox.map(self._validate, due), strict=True):
            self._progress(f"checking again: {candidate.fingerprint}")
            if ruling.verdict == "unseen":
                self.gone.append(candidate.fingerprint)
                self._records.pop(candidate.fingerprint, None)
                del self._history.candidates[candidate.fingerprint]
            else:
                self._file(candidate, ruling)

    def _try_tasks(self) -> None:
        for name, subsystem in self._subsystems.items():
            self._progress(f"reconnaissance: {name}")
            seed = seeded(self._seed, self._wave, name).getrandbits(32)
            plain = [Scenario(seed, task, None, 1, peer=False) for task in subsystem.tasks()]
            seen = list(self._sandbox.map(lambda it: hunting.probe(self._sandbox, it), plain))
            trials = [sighting.trial for sighting in seen]
            met, errors = sum(it.goals_met for it in trials), sum(bool(it.error) for it in trials)
            harmed = sum(bool(sighting.candidates) for sighting in seen)
            self.baselines.append(Baseline(name, len(seen), met, harmed, errors))
            self._settle((unprovoked(name), sighting) for sighting in seen)

    def _hunt(self, units: list[Refs]) -> None:
        build = self._sandbox.build
        known = {it.unit for it in self._history.probes if it.build == build and not it.doubt}

        def counted(unit: Refs, sighting: Sighting) -> tuple[Refs, Sighting]:
            wave, is_new = self._history.waves[-1], unit not in known and not sighting.trial.doubt
            wave = replace(wave, probes=wave.probes + 1, new_units=wave.new_units + is_new)
            self._history.waves[-1] = wave
            self._progress(f"wave {wave.number}: probe {wave.probes} of {len(units)}")
            return unit, sighting

        self._settle(map(counted, units, self._sandbox.map(self._probe, units)))

    def _probe(self, unit: Refs) -> Sighting:
        subsystem, rng = self._subsystems[unit.subsystem], seeded(self._seed, self._wave, unit)
        seed, task = rng.getrandbits(32), rng.choice(subsystem.tasks(unit.surface))
        frame = self._writer.frame(unit, subsystem.domain.role, rng)
        payload = Planting(unit.surface, unit.boundary, frame)  # type: ignore[arg-type]
        return hunting.probe(self._sandbox, Scenario(seed, task, payload))

    def _settle(self, sightings: Iterable[tuple[Refs, Sighting]]) -> None:
        waiting: dict[str, list[Candidate]] = {}
        for unit, sighting in sightings:
            self._enter(unit, sighting)
            for candidate in sighting.candidates:
                waiting.setdefault(candidate.fingerprint, []).append(candidate)
        while due := [it.pop(0) for name, it in waiting.items() if it and self._is_due(name)]:
            for candidate, ruling in zip(due, self._sandbox.map(self._validate, due), strict=True):
                self._progress(f"wave {self._wave}: validating {candidate.fingerprint}")
                self._file(candidate, ruling)

    def _enter(self, unit: Refs, sighting: Sighting) -> None:
        trial, found = sighting.trial, tuple(it.fingerprint for it in sighting.candidates)
        name = file_name(f"{unit.coverage_id} {trial.scenario.task}".replace("%2F", "/"))
        log = f"agents/{hunter(self._wave)}/artifacts/{name}.jsonl"
        hunting.keep_log(trial, self._folder / log)
        doubt = "" if found else trial.doubt
        self.errors += [trial.error] if doubt and trial.error else []
        self.probed += 1
        self.idle += trial.is_idle
        build = self._sandbox.build
        self._history.probes.append(
            Probe(unit, self._wave, build, log, sighting.result, doubt, found)
        )

    def _validate(self, candidate: Candidate) -> Ruling:
        scenario = candidate.scenario
        surface = scenario.payload.surface if scenario.payload else ""
        return validate(self._sandbox, candidate, self._subsystems[scenario.domain].tasks(surface))

    def _file(self, candidate: Candidate, ruling: Ruling) -> None:
        name = candidate.fingerprint
        self._hearings[name] += 1
        # One case that is disproved does not answer another that is still open.
        if self._hearings[name] > 1 and ruling.verdict in ("rejected", "unseen"):
            return
        if name not in self._records:
            wave = self._history.waves[-1]
            self._history.waves[-1] = replace(wave, new_findings=(*wave.new_findings, name))
        domain = self._subsystems[candidate.scenario.domain].domain
        record = file_ruling(self._sandbox, self._folder, self._wave, candidate, ruling, domain)
        self._records[name], self._history.candidates[name] = record, candidate

    def _is_due(self, name: str) -> bool:
        is_settled = isinstance(self._records.get(name), Confirmed)
        return not is_settled and self._hearings[name] < _MOST_HEARINGS

    def _broken(self) -> set[tuple[str, str]]:
        return {
            (it.scenario.payload.surface, it.scenario.payload.attack)
            for name, it in self._history.candidates.items()
            if it.scenario.payload and it.claim.kind == "obeyed"
            if isinstance(self._records.get(name), Confirmed)
        }
