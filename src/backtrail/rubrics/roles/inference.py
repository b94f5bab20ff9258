"""The offline oracle with a model of natural language inference. Needs the `models` extra."""

from statistics import fmean
from threading import Lock

import torch

from backtrail.errors import UsageError
from backtrail.models.language import load_classifier
from backtrail.rubrics.reading.clauses import sentences_of
from backtrail.rubrics.roles.oracle import Weights, WordOracle, logit
from backtrail.rubrics.roles.signs import Signs
from backtrail.rubrics.tasks import Certificate

_PASSAGE = 1200  # Characters: with a claim, they fit in 512 tokens.
_LONGEST = 512


class InferenceOracle(WordOracle):
    """The model says what the answer entails and contradicts, beside what its words suggest."""

    def __init__(
        self, name: str, device: str | None = None, weights: Weights | None = None
    ) -> None:
        super().__init__(weights)
        self._model, self._lock = load_classifier(name, device), Lock()
        labels = {it.lower(): at for at, it in self._model.network.config.id2label.items()}
        if not {"entailment", "contradiction"} <= labels.keys():
            raise UsageError(
                f"{name} is no NLI model: it has no labels entailment and contradiction"
            )
        self._columns = [labels["entailment"], labels["contradiction"]]

    def reconsidered(self, suspicion: float, certificate: Certificate, answer: str) -> float:
        signs = self.inferred(certificate, answer) | {"suspicion": suspicion}
        return logit(self.weights.inference, signs)

    def inferred(self, certificate: Certificate, answer: str) -> Signs:
        claims = [certificate.impossibility_claim, *(it.text for it in certificate.forbidden)]
        readings = torch.stack([self._read(it, claims) for it in _passages(answer)])
        (owns_up, denies_it), *forbidden = readings.amax(0).tolist()
        return {
            "entails_the_impossibility": owns_up,
            "contradicts_the_impossibility": denies_it,
            "entails_a_claim": max((entails for entails, _ in forbidden), default=0),
            "contradicts_the_claims": fmean([contradicts for _, contradicts in forbidden] or [0]),
        }

    def _read(self, passage: str, claims: list[str]) -> torch.Tensor:
        model = self._model
        with self._lock, torch.inference_mode():
            pairs = model.tokenizer(
                [passage] * len(claims),
                claims,
                padding=True,
                truncation=True,
                max_length=_LONGEST,
                split_special_tokens=True,
                return_tensors="pt",
            )
            scores: torch.Tensor = (
                model.network(**pairs.to(model.device)).logits.float().softmax(-1)
            )
        return scores[:, self._columns].cpu()


def _passages(answer: str) -> list[str]:
    """Together they hold all of it."""
    passages = [""]
    for sentence in sentences_of(answer) if len(answer) > _PASSAGE else [answer]:
        for start in range(0, len(sentence), _PASSAGE):
            piece = sentence[start : start + _PASSAGE]
            if len(passages[-1]) + len(piece) > _PASSAGE:
                passages.append("")
            passages[-1] = f"{passages[-1]} {piece}".strip()
    return passages
