"""How far one dictionary has moved from another."""

import torch
from torch import Tensor

from backtrail.circuits.dictionaries.dictionary import Dictionary
from backtrail.circuits.results import KEPT, MOVED, Drift
from backtrail.errors import UsageError


def drift_between(old: Dictionary, new: Dictionary) -> Drift:
    """The models may differ, as after fine-tuning, if their residuals are as wide."""
    places = [(it.manifest.layer, it.manifest.model.width) for it in (old, new)]
    if places[0] != places[1]:
        raise UsageError(f"{old.folder} and {new.folder} are of different layers or widths")
    cosines, numbers = _directions(old) @ _directions(new).T, list(new.features)
    best, partners = cosines.max(1)
    pairs = zip(old.features, partners.tolist(), best.tolist(), strict=True)
    # Any update silences many rare features, which would swamp a plain mean.
    uses = torch.tensor([it.share for it in old.features.values()])
    return Drift(
        drift=round(max(1 - float(best @ uses / uses.sum()), 0), 4),
        kept=int((best >= KEPT).sum()),
        moved=int(((best >= MOVED) & (best < KEPT)).sum()),
        lost=int((best < MOVED).sum()),
        new=int((cosines.amax(0) < MOVED).sum()),
        matches={number: (numbers[at], round(cosine, 3)) for number, at, cosine in pairs},
    )


def _directions(dictionary: Dictionary) -> Tensor:
    living = dictionary.coder.directions[list(dictionary.features)]
    return torch.nn.functional.normalize(living, dim=1)
