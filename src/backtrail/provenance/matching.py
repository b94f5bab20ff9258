"""The default method: the fewest earlier passages that account for a claim's values and words."""

from collections.abc import Iterator

from backtrail.provenance.attribution import Support
from backtrail.provenance.claims import is_prose
from backtrail.provenance.flow import in_sentence
from backtrail.provenance.grounding import Grounding
from backtrail.provenance.passages import Hit, Passage, passages_for
from backtrail.provenance.query import P, Query, query_of
from backtrail.trajectory import Span

P |= dict(
    agent=1.3,
    base=0.3,
    enough=0.5,
    share=0.25,
    echo=0.6,
    recent=0.15,
    val=0.2,
    same=1.2,
    agentw=0.8,
    resw=0.7,
    wecho=0.8,
    first=0.3,
    fitmin=0.15,
)


class Matching:
    top_k, prune, warnings = 8, 0.0, ()

    def __init__(self, grounding: Grounding) -> None:
        self._grounding = grounding
        self._vocabulary = grounding.vocabulary

    def supports(self, claim: Span) -> list[Support]:
        query = query_of(claim, self._vocabulary)
        passages = passages_for(query, claim.step.number, self._vocabulary)
        found = list(self._cover(claim, query, passages))
        return found

    def _cover(self, claim: Span, query: Query, passages: list[Passage]) -> Iterator[Support]:
        left, total = dict(query.needs), sum(query.needs.values())
        credits = {passage: self._credits(passage, query) for passage in passages}
        priors = {passage: self._prior(passage, claim) for passage in passages}
        used: set[int] = set()
        while credits:
            gains = {p: sum(left[t] * x for t, x in c.items()) for p, c in credits.items()}
            best = max(
                gains,
                key=lambda p: gains[p] * priors[p] * (P["same"] if p.step.number in used else 1),
            )
            credit, gain = credits.pop(best), gains[best]
            if gain < 0.1:
                return
            values = sum(left[t] * x for t, x in credit.items() if t in query.values)
            enough = P["enough"] if used else P["first"]
            if (
                best.fit >= P["fitmin"] and gain >= enough and gain / total >= P["share"]
            ) or values >= P["val"]:
                used.add(best.step.number)
                hits = [best.hits[term] for term in credit if left[term] * credit[term] > 0.1]
                for span in _quotes(best, hits):
                    yield Support(span, min(gain / total, 1))
                for term, hit in best.hits.items():
                    if term in credit:
                        left[term] *= 1 - hit.likeness

    def _credits(self, passage: Passage, query: Query) -> dict[str, float]:
        """How far the passage can be said to supply each needed term, and not to repeat it."""
        step, vocabulary = passage.step, self._vocabulary
        asked = vocabulary.terms.get(step.answers, set())
        credits = {}
        for term, hit in passage.hits.items():
            if term not in query.needs or (term in asked and term in query.values):
                continue
            is_first = not vocabulary.holders(term, step.number)
            is_value = term in query.values
            if is_prose(step):
                share = 1 if is_value else P["agentw"]
            elif step.kind == "call":
                share = 0.5 * (is_first and is_value)
            else:
                share = 1 if is_first else P["echo"] if is_value else P["wecho"]
                share *= P["resw"] if step.kind == "result" and not is_value else 1
            if share:
                credits[term] = share * hit.likeness
        return credits

    def _prior(self, passage: Passage, claim: Span) -> float:
        step = passage.step
        prior = P["base"] + passage.fit
        if is_prose(step):
            prior *= P["agent"] * (1 + P["recent"] / (1 + (claim.step.number - step.number) / 8))
        return prior * (1 if step.agent == claim.step.agent or step.kind == "system" else 0.5)


def _quotes(passage: Passage, hits: list[Hit]) -> list[Span]:
    found: list[Span] = []
    for hit in sorted(hits):
        if not found or hit.start >= found[-1].end:
            found.append(in_sentence(Span(passage.step, hit.start, hit.end)))
    return found
