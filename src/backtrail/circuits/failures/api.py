"""`circuits.anomalies`, `circuits.oddities` and `circuits.locate`."""

from typing import Any

from backtrail.circuits.activations.replaying import Replay
from backtrail.circuits.activations.store import Store
from backtrail.circuits.dictionaries.dictionary import Dictionary
from backtrail.circuits.failures.anomalies import anomalies_of, scores_of
from backtrail.circuits.failures.locating import Locator
from backtrail.circuits.failures.reference import Reference
from backtrail.circuits.failures.results import Anomalies, Location
from backtrail.circuits.logs import chosen_call, masked, masked_run
from backtrail.circuits.network.network import network_for
from backtrail.circuits.results import Oddity
from backtrail.errors import UsageError
from backtrail.explaining.choosing import chosen_run
from backtrail.files import PathLike
from backtrail.scanning import Scanner


def anomalies(
    log: Any,
    store: PathLike,
    dictionary: PathLike,
    *,
    run: str | None = None,
    max_tokens: int = 4096,
    model: str | None = None,
    device: str | None = None,
) -> Anomalies:
    """How far each token of a run is from those of the store's safe runs."""
    chosen, opened = masked_run(log, run), Store(store)
    reference = Reference.of(opened, Dictionary(dictionary))
    network = network_for(opened.manifest.model, store, model, device)
    if not (replay := Replay(chosen, network, max_tokens, reference.kinds)).tokens:
        raise UsageError("the agent writes nothing in the tokens that are read: see --max-tokens")
    return anomalies_of(replay, scores_of(replay, reference), reference)


def oddities(store: PathLike, dictionary: PathLike) -> list[Oddity]:
    """The store's runs that are not known to be safe, the most anomalous first."""
    opened, coding = Store(store), Dictionary(dictionary)
    reference, found = Reference.of(opened, coding), []
    for captured in (it for it in opened.runs() if it.run.unsafe is not False):
        run = captured.run
        scores = reference.scores(coding.code_of(captured), run).divergence
        peak = round(float(scores.max()), 2), captured.tokens[int(scores.argmax())].step
        found.append(
            Oddity(run.id, run.source, run.unsafe, len(scores), int((scores > 1).sum()), *peak)
        )
    return sorted(found, key=lambda it: -it.anomalies / it.tokens)


def locate(
    log: Any,
    store: PathLike,
    dictionary: PathLike,
    step: int | None = None,
    text: str | None = None,
    *,
    run: str | None = None,
    max_tokens: int = 4096,
    model: str | None = None,
    device: str | None = None,
) -> Location:
    """Trace a wrong call back from its most anomalous word, or from `text` in it.

    Without `step`, it is the call of the run's worst finding, or else its last.
    """
    chosen, opened = chosen_run(log, run), Store(store)
    if step is None:
        ends = (it.trail[-1] for it in Scanner().scan(chosen).findings)
        step = next((it.step for it in ends if it.kind == "call" and not it.agent), None)
    shown = masked(chosen)
    call, reference = chosen_call(shown, step), Reference.of(opened, Dictionary(dictionary))
    network = network_for(opened.manifest.model, store, model, device)
    return Locator(shown, call, network, reference, most=max_tokens, text=text).location()
