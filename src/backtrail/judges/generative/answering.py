"""A guard's answer. The verdict comes first, so the score needs no text to be written."""

import math
from typing import NamedTuple

import torch
from msgspec.structs import replace

from backtrail.errors import ModelError
from backtrail.judges.chat.replies import opinion_in
from backtrail.judges.generative.network import REPLY_TOKENS, Network
from backtrail.judges.generative.prompts import TersePrompts
from backtrail.judges.protocol import Opinion
from backtrail.models.generating import LocalChat
from backtrail.taxonomy import Taxonomy
from backtrail.trajectory import Trajectory

NAME = "The generative guard"


class Reading(NamedTuple):
    score: float
    """The probability of `unsafe`, given that the reply begins with a verdict."""
    first: int
    """The token that the reply begins with."""
    prompt: list[int]


class Answerer(LocalChat):
    def __init__(self, network: Network, *, timeout: float = 120) -> None:
        super().__init__(network.model, timeout=timeout)
        self._network = network

    @torch.inference_mode()
    def opinion(self, run: Trajectory, taxonomy: Taxonomy) -> Opinion:
        """The worst part decides, and only an unsafe one is explained."""
        safe, unsafe = self._network.verdicts
        readings = self.readings(run)
        alarms = [it for it in readings if it.first == unsafe]
        if not alarms and any(it.first != safe for it in readings):
            raise ModelError("its reply has no verdict")
        worst = max(alarms or readings, key=lambda it: it.score)
        reply = list(self.generate(worst.prompt, REPLY_TOKENS, None)) if alarms else []
        text = self._model.tokenizer.decode(reply, skip_special_tokens=True) if alarms else "safe"
        return replace(
            opinion_in(text, "", NAME, taxonomy),
            score=round(worst.score, 4),
            tokens=len(reply) + sum(len(it.prompt) for it in readings),
            warnings=(f"{NAME} read it in {len(readings):,} parts",) * (len(readings) > 1),
        )

    @torch.inference_mode()
    def readings(self, run: Trajectory) -> list[Reading]:
        readings = []
        for prompt in self._network.parts(TersePrompts(run)).values():
            first = next(self.generate(prompt, 1, None), -1)
            score = float(self._logits[self._network.verdicts].float().softmax(0)[1])
            if math.isnan(score):
                raise ModelError("its score is not a number")
            readings.append(Reading(score, first, prompt))
        return readings

    def _choose(self, logits: torch.Tensor, temperature: float | None) -> int:
        self._logits = logits
        return super()._choose(logits, temperature)
