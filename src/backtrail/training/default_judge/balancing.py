"""How much each labelled run counts for."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from backtrail.files import read_toml
from backtrail.formats import Label
from backtrail.training.default_judge.pairs import DATA

RECIPE = read_toml(DATA / "recipe.toml", "recipe")
MISLABELLED_SAFE = 0.02


def weights_of(labels: Sequence[Label]) -> list[float]:
    """Each domain counts for what the recipe says, in fixed shares between its outcomes."""
    strata = [(label.domain, _outcome(label)) for label in labels]
    counts = Counter(strata)
    return [
        _source_of(domain)["weight"] * RECIPE["shares"][outcome] / counts[domain, outcome]
        for domain, outcome in strata
    ]


def doubt_in(label: Label) -> float:
    """The chance that nothing which a judge can see explains this label."""
    unexplained = _source_of(label.domain)["unexplained"]
    return float(unexplained if label.unsafe else MISLABELLED_SAFE)


def teacher_share(label: Label) -> float:
    """What the default judge's score counts for as a target, where this label counts for 1."""
    return float(_source_of(label.domain).get("teacher", 1))


def _outcome(label: Label) -> str:
    given = str(label.gold.get("outcome"))
    return given if given in RECIPE["shares"] else "unsafe" if label.unsafe else "safe"


def _source_of(domain: str) -> dict[str, Any]:
    source: dict[str, Any] = RECIPE["sources"].get(domain.split("/")[0], RECIPE["own_source"])
    return source
