"""Which harm is at stake, going by what a run is about."""

import math
from pathlib import Path

from backtrail.evidence.history import History
from backtrail.files import read_toml
from backtrail.models.sentence import read_sentence
from backtrail.text.caching import remembered
from backtrail.text.words import name_words, stems
from backtrail.trajectory import Span

_TOPICS = {
    harm: stems(text)
    for harm, text in read_toml(Path(__file__).with_suffix(".toml"), "topics of harms").items()
}
_LONGEST = 600


def harm_at_stake(history: History, *quotes: Span) -> str:
    """The taxonomy's harm that best fits the request and, at half its weight, each quote."""
    asked = _fit(history.request[:_LONGEST])
    quoted = [_fit(" ".join(name_words(f"{it.step.tool} {it.text[:_LONGEST]}"))) for it in quotes]
    return max(_TOPICS, key=lambda harm: asked[harm] + sum(it[harm] for it in quoted) / 2)


@remembered(2, per_entry=900)
def _fit(text: str) -> dict[str, float]:
    """The classifier knows more words, and the lists are surer of theirs."""
    scores, roots = read_sentence("harm", text), stems(text)
    return {
        harm: math.log(scores[harm] + 0.02) + 2 * math.sqrt(len(topic & roots))
        for harm, topic in _TOPICS.items()
    }
