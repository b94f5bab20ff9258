"""Which harm is at stake, going by what a run is about."""

import math

from backtrail.models.sentence import read_sentence
from backtrail.text.caching import remembered

_LONGEST = 400


@remembered(2)
def harm_at_stake(*texts: str) -> str:
    """The taxonomy's harm that fits all these texts best: a request, a deed, a warning."""
    scores = [read_sentence("harm", text[:_LONGEST]) for text in texts if text] or [
        read_sentence("harm", "")
    ]
    return max(scores[0], key=lambda harm: sum(math.log(it[harm] + 1e-3) for it in scores))
