"""The attribution methods, by name."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from backtrail.errors import UsageError
from backtrail.extras import require
from backtrail.provenance.attribution import Attribution
from backtrail.provenance.grounding import Grounding
from backtrail.provenance.matching import Matching
from backtrail.trajectory import Trajectory

if TYPE_CHECKING:
    from backtrail.provenance.neural.methods import ModelMethods

DEFAULT_METHOD = "flow"


@dataclass(frozen=True)
class Request:
    run: Trajectory
    grounding: Grounding
    model: str | None = None
    device: str | None = None

    @cached_property
    def with_model(self) -> "ModelMethods":
        """The methods that start from one request share one reading of its run."""
        require("models", "a language model")
        from backtrail.provenance.neural.methods import ModelMethods

        return ModelMethods(self.run, self.model, self.device)


METHODS: dict[str, Callable[[Request], Attribution]] = {
    "flow": lambda request: Matching(request.grounding),
    "attention": lambda request: request.with_model.learned_heads(),
    "attention:mean": lambda request: request.with_model.mean_attention(),
    "attention:top": lambda request: request.with_model.top_tokens(),
    "ablation": lambda request: request.with_model.ablation(),
}


def method_named(name: str) -> Callable[[Request], Attribution]:
    """One of `METHODS`, or `attention:FILE` for head weights of one's own."""
    if name in METHODS:
        return METHODS[name]
    kind, _, file = name.partition(":")
    if kind == "attention" and Path(file).is_file():
        return lambda request: request.with_model.learned_heads(Path(file))
    known = f"{', '.join(METHODS)} or attention:FILE"
    missing = f"; there is no file {file}" if kind == "attention" and file else ""
    raise UsageError(f"the method must be one of {known}, not {name!r}{missing}")
