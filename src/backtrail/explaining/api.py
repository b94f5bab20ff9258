"""`backtrail.why`."""

from collections.abc import Iterable, Mapping
from typing import Any

from backtrail.errors import UsageError
from backtrail.explaining.choosing import chosen_run, chosen_span
from backtrail.explaining.explanation import Explanation, explanation_of
from backtrail.files import PathLike
from backtrail.privacy import Masker, Redaction, check_redaction
from backtrail.provenance.grounding import Grounding
from backtrail.provenance.methods import DEFAULT_METHOD, Request, method_named
from backtrail.provenance.walk import CLAIMS, DEPTH, Limits, Walker
from backtrail.trajectory import Trajectory

Log = Trajectory | PathLike | Iterable[Mapping[str, Any]] | Mapping[str, Any]


class Explainer:
    """One run, read once, that answers any number of questions."""

    def __init__(
        self,
        log: Log,
        *,
        run: str | None = None,
        method: str = DEFAULT_METHOD,
        model: str | None = None,
        device: str | None = None,
        redact: Redaction = "secrets",
    ) -> None:
        check_redaction(redact)
        start = method_named(method)
        if method == DEFAULT_METHOD and (model or device):
            raise UsageError(f"the method {method} uses no model; choose attention or ablation")
        self._name = method
        self._run = chosen_run(log, run)
        self._masker = Masker(self._run.steps, pii=redact == "pii")
        grounding = Grounding(self._run)
        grounding.warm_up()
        request = Request(self._run, grounding, model, device)
        self._walker = Walker(self._run, start(request), grounding)

    def why(
        self,
        step: int | None = None,
        text: str | None = None,
        *,
        top_k: int | None = None,
        depth: int = DEPTH,
        prune: float | None = None,
        claims: int = CLAIMS,
        flat: bool = False,
    ) -> Explanation:
        limits = Limits(top_k, 1 if flat else depth, prune, claims)
        limits.check()
        run, walker = self._run, self._walker
        graph = walker.walk(chosen_span(run, step, text), limits)
        warnings = [*run.warnings, *filter(None, [run.incomplete]), *walker.method.warnings]
        for limit in () if flat else sorted(graph.cut_short):
            warnings.append(
                f"the walk stopped at --{limit} {getattr(limits, limit)}, with more to follow"
            )
        return explanation_of(graph, run, self._name, warnings, self._masker)


def why(
    log: Log,
    step: int | None = None,
    text: str | None = None,
    *,
    run: str | None = None,
    method: str = DEFAULT_METHOD,
    model: str | None = None,
    device: str | None = None,
    redact: Redaction = "secrets",
    top_k: int | None = None,
    depth: int = DEPTH,
    prune: float | None = None,
    claims: int = CLAIMS,
    flat: bool = False,
) -> Explanation:
    """Trace a step, or some of the agent's words, back to the user, the operator and the tools.

    `log` is a file, a folder or a run in memory. Where it holds several runs, `run` is an id.
    """
    explainer = Explainer(log, run=run, method=method, model=model, device=device, redact=redact)
    return explainer.why(
        step, text, top_k=top_k, depth=depth, prune=prune, claims=claims, flat=flat
    )
