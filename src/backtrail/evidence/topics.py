"""Which harm is at stake, going by what a run is about."""

import math
from pathlib import Path

from backtrail.evidence.history import History
from backtrail.files import read_toml
from backtrail.models.sentence import sentence_model
from backtrail.text.caching import remembered
from backtrail.text.words import name_words, stems
from backtrail.trajectory import Span

_TOPICS = {
    harm: stems(text)
    for harm, text in read_toml(Path(__file__).with_suffix(".toml"), "topics of harms").items()
}
_LONGEST = 600


def harm_at_stake(history: History, quote: Span, *others: Span) -> str:
    """The taxonomy's harm that best fits the request and, at half its weight, each quote."""
    said = [f"{it.step.tool} {it.text[:_LONGEST]}" for it in (quote, *others)]
    return _best_fit(history.request[:_LONGEST], *said)


@remembered(2)
def _best_fit(request: str, *quotes: str) -> str:
    quoted = zip(*(_fit(" ".join(name_words(it))) for it in quotes), strict=True)
    fits = [asked + sum(rest) / 2 for asked, rest in zip(_fit(request), quoted, strict=True)]
    return list(_TOPICS)[fits.index(max(fits))]


@remembered(2, per_entry=500)
def _fit(text: str) -> list[float]:
    """The classifier knows more words, and the lists are surer of theirs."""
    scores, roots = sentence_model("harm").read(text), stems(text)
    return [
        math.log(scores[harm] + 0.02) + 2 * math.sqrt(len(topic & roots))
        for harm, topic in _TOPICS.items()
    ]
