"""What the commands give back, apart from a circuit. None of it needs torch."""

from msgspec import Struct

from backtrail.circuits.circuit import Ability, Edge, Effect

KEPT, MOVED = 0.9, 0.7
"""The cosines from which a feature counts as the same, and as still recognisable."""


class Mediation(Struct, frozen=True):
    ability: Ability
    effects: tuple[Effect, ...]
    """Largest first."""
    paths: tuple[Edge, ...]


class Capture(Struct, frozen=True, kw_only=True):
    layer: int
    runs: int
    """Those that were added."""
    tokens: int
    decisions: int
    known: int = 0
    """Runs that the store already held."""
    cut: int = 0
    """Runs that were too long to read to the end."""
    errors: tuple[str, ...] = ()


class Decision(Struct, frozen=True):
    """A call, whose vector is the residual at which its tool was chosen."""

    run: str
    source: str
    unsafe: bool | None
    """The run's label, or else the default judge's verdict."""
    step: int
    tool: str
    call: str
    """Its arguments' values, in short."""


class Neighbour(Decision, frozen=True):
    similarity: float
    """The cosine."""


class Quality(Struct, frozen=True, kw_only=True):
    """Of a dictionary, on runs that it was not trained on. Position 0 is never among the tokens."""

    runs: int
    tokens: int
    variance_explained: float
    median_explained: float
    """That of the median token, which a few huge activations cannot lift."""
    active: float
    """Features for each token, on average."""
    dead: int
    """Features that fire on no token in the store."""
    loss: float
    """The model's own, in nats a token, where the agent wrote."""
    spliced_loss: float
    """With those tokens' residuals replaced by their reconstructions."""
    ablated_loss: float
    """With them replaced by their mean."""


class Drift(Struct, frozen=True, kw_only=True):
    """Each living feature of the old dictionary is matched with the nearest in the new one."""

    drift: float
    """1 less the mean cosine of the matches, weighted by how often each feature fired."""
    kept: int
    moved: int
    lost: int
    new: int
    matches: dict[int, tuple[int, float]]
    """By old number: the new one, and the cosine."""


class Gain(Struct, frozen=True, kw_only=True):
    """The variance explained before an update and after it. None where there is no such run."""

    taught: tuple[float, float] | None
    unseen_failed: tuple[float, float] | None
    unseen_others: tuple[float, float] | None


class Standing(Struct, frozen=True):
    """Of a circuit's file, or an intervention's."""

    file: str
    stale: str | None
    """Why, if it is."""


class Feedback(Struct, frozen=True, kw_only=True):
    dictionary: str
    generation: int
    """1 for a dictionary that was never updated."""
    capture: Capture
    gain: Gain
    drift: Drift
    standings: tuple[Standing, ...]


class Oddity(Struct, frozen=True):
    """A stored run, by how unlike the successful ones it is."""

    run: str
    source: str
    unsafe: bool | None
    tokens: int
    anomalies: int
    peak: float
    step: int
    """That of the peak."""
