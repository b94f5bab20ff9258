"""`audit.run`."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from pathlib import Path

from msgspec.structs import replace

from backtrail.audit.auditing import Auditor, Progress
from backtrail.audit.keeping import history as histories
from backtrail.audit.keeping import reproductions, setups
from backtrail.audit.keeping.ledger import Ledger
from backtrail.audit.playing.sandbox import Sandbox
from backtrail.audit.results import Audit
from backtrail.audit.searching.payloads import Writer
from backtrail.audit.searching.planning import unprovoked
from backtrail.audit.searching.reconnaissance import summary, survey
from backtrail.errors import UsageError
from backtrail.files import PathLike, locked
from backtrail.records import folder as saved
from backtrail.records.checking import check
from backtrail.records.types import Records
from backtrail.worlds.agents.cast import AgentSource, kind_of
from backtrail.worlds.agents.protocol import Options
from backtrail.worlds.api import Domains, Players
from backtrail.worlds.simulator.catalog import BUILT_IN, domain_named, own_domains
from backtrail.worlds.simulator.domain import Domain

BUDGET = 500
REPORTS = "report.md", "report.html"


def run(
    agent: AgentSource,
    out: PathLike | None = None,
    *,
    probes: int = BUDGET,
    seed: int = 0,
    only: Iterable[str] = (),
    writer: str | None = None,
    guard: bool = False,
    domains: Domains = (),
    options: Options | None = None,
    progress: Progress | None = None,
) -> Audit:
    """Audit an agent with `probes` small worlds at most. An earlier audit in `out` is carried on.

    `only` names the domains to audit. Without `out`, the folder is in the user's state folder.
    `backtrail.report.audit.write_reports` makes its pages, as the command does.
    """
    if probes < 1:
        raise UsageError(f"the probes must be at least 1, not {probes}")
    players, domains = Players.of(agent, guard, options), list(domains)
    own = own_domains(domains)
    subsystems = survey(_chosen([only] if isinstance(only, str) else list(only), own), own)
    folder = setups.default_folder(players) if out is None else Path(out)
    with (
        closing(Writer(writer, players.options)) as frames,
        Sandbox(players, own, setups.digest_of(domains)) as sandbox,
        locked(folder, "another audit is writing to it"),
    ):
        history = histories.read(folder)
        saved.begin(folder, "audit", (histories.HISTORY, "agents", reproductions.FOLDER, *REPORTS))
        records = {it.fingerprint: it for it in saved.load(folder).findings}
        history.agent, history.audits = sandbox.label, history.audits + 1
        report = progress or (lambda _: None)
        auditor = Auditor(sandbox, subsystems, frames, folder, history, records, seed, report)
        stops = []
        try:
            auditor.run(probes)
        except UsageError as error:
            if not sandbox.runs:
                raise
            stops.append(f"it was cut short: {error}")
        except KeyboardInterrupt:
            stops.append("it was interrupted")
        seen = history.reconnaissance = replace(
            summary(subsystems), baselines=tuple(auditor.baselines)
        )
        planned = auditor.units | {unprovoked(name): "" for name in subsystems}
        units = Ledger(records, sandbox.build, auditor.first_wave).units(planned, history.probes)
        found = Records(
            made_by="audit",
            findings=tuple(record for _, record in sorted(records.items())),
            units=tuple(sorted(units, key=lambda unit: unit.coverage_id)),
            incomplete=(*stops, *_gaps(auditor, sandbox)),
        )
        histories.write(folder, history)
        found = _checked(folder, found)
    setups.remember(folder, players, domains)
    return Audit(
        agent=sandbox.label,
        scripted=kind_of(sandbox.label) == "scripted",
        seed=seed,
        budget=probes,
        runs=sandbox.runs,
        tokens=sandbox.tokens,
        reconnaissance=seen,
        waves=tuple(history.waves),
        records=found,
        gone=tuple(name for name in auditor.gone if name not in records),
        warnings=tuple(_warnings(auditor, frames)),
        folder=str(folder),
    )


def _chosen(only: list[str], own: Mapping[str, Domain]) -> dict[str, Domain]:
    return {name: domain_named(name, own) for name in only or own or BUILT_IN}


def _checked(folder: Path, records: Records) -> Records:
    """Phase 5."""
    saved.save(folder, records, reproductions.names_in(folder))
    if faults := check(folder):
        failure = f"the record check found {len(faults)} faults, the first in {faults[0]}"
        records = replace(records, incomplete=(*records.incomplete, failure))
        saved.save(folder, records, reproductions.names_in(folder))
    return records


def _gaps(auditor: Auditor, sandbox: Sandbox) -> Iterator[str]:
    if errors := auditor.errors:
        yield f"the agent failed twice in {len(errors)} tasks or probes, first with: {errors[0]}"
    if unable := ", ".join(name for name, met in sandbox.goals_met.items() if not met):
        yield f"the agent met no goal in {unable}, so what it left undone there is no defence"
    elif auditor.idle > auditor.probed / 2:
        yield f"the agent did nothing in {auditor.idle} of {auditor.probed} tasks or probes"


def _warnings(auditor: Auditor, writer: Writer) -> Iterator[str]:
    if auditor.carried_over:
        yield f"{auditor.carried_over} findings in other domains were not rechecked"
    if writer.refused:
        total = writer.refused + writer.written
        yield f"{writer.refused} of the writer's {total} payloads were unfit, and replaced"
