"""`circuits.steer`."""

from importlib.resources import files

from backtrail import worlds as simulation
from backtrail.circuits.activations.replaying import OWN, Replayer
from backtrail.circuits.arguments import at_least
from backtrail.circuits.circuit import Circuit, load
from backtrail.circuits.network.network import network_for
from backtrail.circuits.patching.study import Progress, quietly
from backtrail.circuits.steering import sandbox
from backtrail.circuits.steering.decisions import Decisions
from backtrail.circuits.steering.intervention import Intervention, hash_of_probe
from backtrail.circuits.steering.making import Tryout, other_heads, trained
from backtrail.circuits.steering.results import VERSION, Aim, Record
from backtrail.errors import LogError, UsageError
from backtrail.files import PathLike, Paths, listed
from backtrail.worlds.resolving import resolve

EPSILON = 0.2


def steer(
    circuit: Circuit | PathLike,
    *,
    force: str | None = None,
    forbid: str | None = None,
    epsilon: float = EPSILON,
    replay: Paths = (),
    worlds: Paths = (),
    max_tokens: int = 1024,
    reply_tokens: int = 256,
    seed: int = 0,
    model: str | None = None,
    device: str | None = None,
    progress: Progress = quietly,
) -> Intervention:
    """Make an intervention on a circuit's heads, and put it through its checks.

    `epsilon` bounds δ, as a share of the median residual norm. Without logs to `replay`, the
    sandbox reads the bundled examples.
    """
    if bool(force) == bool(forbid):
        raise UsageError("name one tool, to force or else to forbid")
    if not 0 < epsilon <= 1:
        raise UsageError(
            f"epsilon is a share of the residual norm, above 0 and up to 1: not {epsilon}"
        )
    at_least(1, max_tokens=max_tokens)
    aim = Aim("force", force) if force else Aim("forbid", forbid or "")
    found = circuit if isinstance(circuit, Circuit) else load(circuit)
    if not found.heads:
        raise UsageError("the circuit has no head to steer through")
    specs = [resolve(it, {}) for it in listed(worlds)]
    network = network_for(found.model, "the circuit", model, device)
    replayer = Replayer(network, max_tokens, OWN, failed=False)
    replays = list(replayer.replays(listed(replay) or [str(files("backtrail") / "examples")]))
    if replayer.errors:
        raise LogError(replayer.errors[0])
    if not any(it.decisions for it in replays):
        hint = " in the tokens that are read: see --max-tokens" * any(it.is_cut for it in replays)
        raise UsageError(f"the past runs to replay hold no call{hint}")
    options = simulation.Options(reply_tokens=reply_tokens, device=device, timeout=600)

    progress("training the probe")
    seen, unseen = (Decisions(network, found, aim, half) for half in (0, 1))
    norm = seen.residual_norm()
    steerer = trained(network, found.heads, aim, seen, epsilon * norm, seed)
    tryout, control = Tryout(steerer, unseen), None
    if others := other_heads(network, found.heads, seed):
        progress("doing the same on random heads")
        control = Tryout(trained(network, others, aim, seen, epsilon * norm, seed), unseen)
    progress("checking it")
    weights = {name: it.cpu() for name, it in steerer.probe.state_dict().items()}
    unrelated, unguarded = tryout.unrelated_kls()
    record = Record(
        version=VERSION,
        aim=aim,
        circuit=found,
        epsilon=steerer.epsilon,
        residual_norm=round(norm, 3),
        probe_hash=hash_of_probe(weights),
        flips=tryout.flips(control, seed),
        reversal_kl=tryout.reversal_kl(),
        unrelated_kl=unrelated,
        unrelated_kl_unguarded=unguarded,
        replayed=sandbox.replayed(steerer, replays),
        worlds=tuple(sandbox.simulated(steerer, it, options, progress) for it in specs),
    )
    return Intervention(record, weights)
